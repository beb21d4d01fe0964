#include "extender/registry/oci/session.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "extender/io/system/pacing.h"
#include "extender/registry/oci/trouble.h"
#include "matcher/base/digest.h"
#include "matcher/base/mutex.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"

namespace nodefit::oci {
namespace {

constexpr int kMaxRedirects = 5;
constexpr int kMaxAttempts = 3;
constexpr size_t kMaxTokenReplyBytes = size_t{128} << 10;
constexpr absl::Duration kLongestStream = absl::Hours(4);

// Without all four, a registry may answer 404 or convert the manifest, which changes its digest.
constexpr const char* kManifestTypes =
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json";

bool IsRedirect(int status) {
  return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

bool IsRefusal(const net::Response& reply) { return reply.status == 401 || reply.status == 403; }

// Whether the host as a whole is in trouble, rather than one of its repositories.
bool HostIsFailing(const absl::StatusOr<net::Response>& reply) {
  if (reply.ok()) return reply->status >= 502 && reply->status <= 504;
  return absl::IsUnavailable(reply.status()) || absl::IsDeadlineExceeded(reply.status());
}

// 501 is how some registries say that they have no referrers API.
bool IsTransient(int status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501);
}

// Docker Hub reports a spent quota as "0;w=SECONDS", and may send no Retry-After with it.
absl::Duration RequestedPause(const net::Response& reply) {
  const absl::string_view quota = reply.Header("ratelimit-remaining");
  const bool spent = reply.status == 429 && quota.substr(0, quota.find(';')) == "0";
  return reply.RetryAfter(absl::Now()).value_or(spent ? absl::Minutes(1) : absl::ZeroDuration());
}

// The body is left out: a server may echo a credential in it.
absl::Status StatusError(const std::string& host, int status, absl::string_view what) {
  absl::StatusCode code = absl::StatusCode::kUnavailable;
  if (status == 401 || status == 403) code = absl::StatusCode::kUnauthenticated;
  if (status == 404) code = absl::StatusCode::kNotFound;
  if (status == 429) code = absl::StatusCode::kResourceExhausted;
  const absl::Status error(
      code, absl::StrCat(host, " answered ", status, what.empty() ? "" : " for ", what));
  return status >= 500 ? AsServerError(error) : error;
}

std::optional<Challenge> FindChallenge(const net::Response& refusal, absl::string_view scheme) {
  const auto [first, end] = refusal.headers.equal_range("www-authenticate");
  for (auto header = first; header != end; ++header) {
    for (Challenge& challenge : ParseChallenges(header->second)) {
      if (challenge.scheme == scheme) return std::move(challenge);
    }
  }
  return std::nullopt;
}

std::string BasicHeader(const Credential& credential) {
  return "Basic " + absl::Base64Escape(absl::StrCat(credential.username, ":", credential.password));
}

}  // namespace

Session::Session(const Context& context, Reference repository, std::string upstream,
                 Credential credential)
    : context_(context),
      repository_(std::move(repository)),
      upstream_(std::move(upstream)),
      credential_(std::move(credential)),
      credential_digest_(Sha256(doc::ToJson(
          doc::Value::Strings({credential_.username, credential_.password,
                               credential_.identity_token, credential_.registry_token})))),
      authorization_(context.state.Authorization(repository_.host + credential_digest_,
                                                 repository_.path, SteadyNow())) {}

std::string Session::UrlOf(const std::string& suffix) const {
  const auto listed = context_.settings.hosts.find(repository_.host);
  const bool plain = listed != context_.settings.hosts.end() && listed->second.plain_http;
  std::string url = absl::StrCat(
      plain ? "http://" : "https://",
      repository_.host == matcher::kDockerHub ? "registry-1.docker.io" : repository_.host, "/v2/",
      repository_.path, "/", suffix);
  if (upstream_.empty()) return url;
  return absl::StrCat(url, absl::StrContains(url, '?') ? "&" : "?", "ns=", net::Escape(upstream_));
}

absl::Status Session::Unexpected(const net::Response& reply, absl::string_view what) const {
  return StatusError(repository_.host, reply.status, what);
}

std::string Session::Authorization() {
  const MutexLock lock(mutex_);
  return authorization_;
}

void Session::SetAuthorization(const Grant& grant) {
  context_.state.KeepAuthorization(repository_.host + credential_digest_, repository_.path,
                                   grant.header, SteadyNow() + grant.lifetime);
  const MutexLock lock(mutex_);
  authorization_ = grant.header;
}

// A HEAD is not counted, and its reply has the same headers, such as "76;w=21600".
absl::Status Session::CheckQuota(const std::string& url) {
  NODEFIT_ASSIGN_OR_RETURN(const Fetched reply, Fetch("HEAD", url));
  const auto number_in = [&reply](const char* header) -> std::optional<int64_t> {
    const absl::string_view text = reply.Header(header);
    int64_t number = 0;
    if (!absl::SimpleAtoi(text.substr(0, text.find(';')), &number)) return std::nullopt;
    return number;
  };
  constexpr int64_t kUsualLimit = 100;
  const std::optional<int64_t> left = number_in("ratelimit-remaining");
  if (!left || *left > number_in("ratelimit-limit").value_or(kUsualLimit) / 2)
    return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(repository_.host, " allows only ", *left,
                                                   " more pulls, which are left to kubelets"));
}

absl::StatusOr<Fetched> Session::Fetch(const std::string& method, const std::string& url,
                                       const FetchOptions& options) {
  if (context_.spares_quota && method == "GET" && absl::StrContains(url, "/manifests/"))
    NODEFIT_RETURN_IF_ERROR(CheckQuota(url));
  NODEFIT_ASSIGN_OR_RETURN(const net::Url registry, net::Url::Parse(UrlOf("")));
  net::Request request{.method = method, .max_response_bytes = options.max_bytes};
  NODEFIT_ASSIGN_OR_RETURN(request.url, net::Url::Parse(url));
  request.headers["Accept"] = kManifestTypes;
  if (options.stream) {
    request.stream = [&](absl::string_view piece) {
      context_.deadline.NoteAnswer();
      return options.stream(piece);
    };
  }
  std::string authorization = Authorization();
  // A token may grant nothing, so one log-in is all that a call gets.
  for (bool logged_in = false;;) {
    request.headers.erase("Authorization");
    if (!authorization.empty()) request.headers["Authorization"] = authorization;
    NODEFIT_ASSIGN_OR_RETURN(Fetched reply, Follow(request, registry, options.left_registry));
    if (!IsRefusal(reply) || (reply.status == 403 && options.forbidden_is_an_answer)) return reply;
    // Only the registry itself may say where credentials go.
    if (net::Url::Parse(reply.url)->Authority() != registry.Authority()) {
      return RetryAsGuest(std::move(request), reply);
    }
    // Some registries answer 403, with no challenge, to a token that they have withdrawn.
    if (reply.status == 403 && !logged_in && !authorization.empty()) {
      authorization.clear();
      continue;
    }
    if (logged_in || reply.status == 403) {
      SetAuthorization({});
      return Unexpected(reply, repository_.path);
    }
    NODEFIT_ASSIGN_OR_RETURN(const Grant grant, LogIn(reply));
    SetAuthorization(grant);
    authorization = grant.header;
    logged_in = true;
  }
}

// A registry that only forwards to another, as vanity names do, leads to a host that wants a token
// of its own. That host gets an anonymous one, and never the registry's credential.
absl::StatusOr<Fetched> Session::RetryAsGuest(net::Request request, const Fetched& refusal) {
  NODEFIT_ASSIGN_OR_RETURN(request.url, net::Url::Parse(refusal.url));
  const std::string host = request.url.Authority();
  std::optional<Challenge> challenge = FindChallenge(refusal, "bearer");
  if (refusal.status != 401 || !challenge) {
    return StatusError(host, refusal.status, repository_.path);
  }
  NODEFIT_ASSIGN_OR_RETURN(const Grant grant, FetchToken(*std::move(challenge), Credential()));
  request.headers["Authorization"] = grant.header;
  NODEFIT_ASSIGN_OR_RETURN(Fetched reply, Follow(request, request.url));
  if (IsRefusal(reply)) return StatusError(host, reply.status, repository_.path);
  return reply;
}

absl::StatusOr<Session::Grant> Session::LogIn(const net::Response& refusal) {
  if (std::optional<Challenge> bearer = FindChallenge(refusal, "bearer")) {
    return FetchToken(*std::move(bearer), credential_);
  }
  if (!FindChallenge(refusal, "basic") || credential_.username.empty()) {
    return Unexpected(refusal, repository_.path);
  }
  return Grant{BasicHeader(credential_), absl::Hours(1)};
}

absl::StatusOr<Session::Grant> Session::FetchToken(Challenge challenge,
                                                   const Credential& credential) {
  if (!credential.registry_token.empty()) return Grant{"Bearer " + credential.registry_token};
  // A proxy may know the repository under another name, so its own scope is asked for as well.
  std::vector<std::string> scopes = SplitList(challenge.parameters["scope"], ' ');
  const std::string own_scope = absl::StrCat("repository:", repository_.path, ":pull");
  if (std::count(scopes.begin(), scopes.end(), own_scope) == 0) scopes.push_back(own_scope);
  const std::string service = "service=" + net::Escape(challenge.parameters["service"]);
  std::string realm = challenge.parameters["realm"];
  net::Request request{.max_response_bytes = kMaxTokenReplyBytes};
  if (credential.identity_token.empty()) {
    absl::StrAppend(&realm, absl::StrContains(realm, '?') ? "&" : "?", service);
    for (const std::string& scope : scopes) absl::StrAppend(&realm, "&scope=", net::Escape(scope));
    if (!credential.username.empty()) request.headers["Authorization"] = BasicHeader(credential);
  } else {
    request.method = "POST";
    request.body = absl::StrCat(service, "&scope=", net::Escape(absl::StrJoin(scopes, " ")),
                                "&client_id=nodefit&grant_type=refresh_token&refresh_token=",
                                net::Escape(credential.identity_token));
  }
  const absl::StatusOr<net::Url> url = net::Url::Parse(realm);
  if (!url.ok()) {
    return absl::UnavailableError(
        absl::StrCat(repository_.host, " names a token service with an ", url.status().message()));
  }
  request.url = *url;
  NODEFIT_ASSIGN_OR_RETURN(const Fetched reply, Follow(request, *url));
  if (reply.status != 200) {
    return absl::UnauthenticatedError(
        StatusError(url->Authority(), reply.status, "a token").message());
  }

  const doc::Value grant = doc::ParseJson(reply.body).value_or(doc::Value());
  const std::string& token = grant[grant["token"].text().empty() ? "access_token" : "token"].text();
  if (token.empty()) return absl::UnavailableError(url->Authority() + " sent no token");

  const int64_t seconds =
      std::clamp<int64_t>(grant["expires_in"].AsInteger().value_or(60), 0, 3600);
  return Grant{"Bearer " + token, absl::Seconds(seconds) * 0.9};
}

// Credentials go only to the origin of `trusted`.
absl::StatusOr<Fetched> Session::Follow(net::Request request, const net::Url& trusted,
                                        bool* left_trusted) {
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    if (request.url.scheme != trusted.scheme || request.url.Authority() != trusted.Authority()) {
      request.headers.erase("Authorization");
      request.body.clear();
      if (left_trusted != nullptr) *left_trusted = true;
    }
    NODEFIT_ASSIGN_OR_RETURN(net::Response reply, SendWithRetries(request));
    if (!IsRedirect(reply.status)) return Fetched{std::move(reply), request.url.text};
    const absl::StatusOr<net::Url> next =
        net::Url::Parse(std::string(reply.Header("location")), request.url.text);
    if (!next.ok()) {
      return absl::UnavailableError(
          absl::StrCat(request.url.Authority(), " redirects to an ", next.status().message()));
    }
    request.url = *next;
  }
  return absl::UnavailableError(
      absl::StrCat(trusted.Authority(), " redirects more than ", kMaxRedirects, " times"));
}

absl::Status Session::ApplySettings(net::Request& request) const {
  const Settings& settings = context_.settings;
  const std::string host = matcher::CanonicalHost(request.url.Authority());
  auto listed = settings.hosts.find(host);
  if (listed == settings.hosts.end()) {
    listed = settings.hosts.find(absl::StrCat(request.url.host, ":", request.url.port));
  }
  request.guarded = listed == settings.hosts.end();
  const std::vector<std::string>& allowed = settings.allowed_hosts;
  if (request.guarded && !allowed.empty() &&
      std::none_of(allowed.begin(), allowed.end(),
                   [&](const std::string& pattern) { return MatchesWildcard(pattern, host); })) {
    return absl::FailedPreconditionError(absl::StrCat(host, " is not in lookups.allowedHosts"));
  }
  if (request.url.scheme == "http" && (request.guarded || !listed->second.plain_http)) {
    return absl::FailedPreconditionError(
        absl::StrCat(host, " would be reached by plain HTTP, which `registries` does not allow"));
  }
  // A token service or blob store that is not listed is reached as its registry is.
  if (request.guarded) listed = settings.hosts.find(repository_.host);
  if (listed != settings.hosts.end()) {
    request.tls = {.ca_pem = listed->second.ca_pem, .also_system_authorities = true};
    request.proxy = listed->second.proxy;
  }
  request.connect_timeout = absl::Seconds(3);
  request.cancelled = context_.cancelled;
  return absl::OkStatus();
}

// Returns false at once if the look-up has not that much time left.
bool Session::Pause(absl::Duration delay) const {
  const absl::Time end = SteadyNow() + delay;
  if (end >= context_.deadline.at()) return false;
  while (SteadyNow() < end) {
    if (context_.cancelled != nullptr && *context_.cancelled) return false;
    absl::SleepFor(std::min(end - SteadyNow(), absl::Milliseconds(50)));
  }
  return true;
}

absl::StatusOr<net::Response> Session::SendWithRetries(net::Request request) {
  NODEFIT_RETURN_IF_ERROR(ApplySettings(request));
  const std::string host = matcher::CanonicalHost(request.url.Authority());
  // Any registry can name any host as its token service or blob store. What happens then must not
  // be held against that host when another registry uses it.
  const std::string route =
      host == repository_.host ? host : absl::StrCat(host, " for ", repository_.host);
  const std::string identity = route + credential_digest_;
  // A repository has a breaker of its own, so that its thousand tags do not each wait in vain.
  const std::string repository_route = absl::StrCat(route, "/", repository_.path);
  for (const std::string* target : {&route, &repository_route}) {
    NODEFIT_RETURN_IF_ERROR(context_.state.Admit(*target, identity, SteadyNow(), context_.urgent));
  }
  for (int attempt = 1;; ++attempt) {
    request.timeout = context_.deadline.at() - SteadyNow();
    if (request.timeout <= absl::ZeroDuration()) {
      return absl::DeadlineExceededError(absl::StrCat(host, ": the look-up ran out of time"));
    }
    if (request.stream) {
      request.stall_timeout = context_.settings.timeout;
      request.timeout = kLongestStream;
    }
    absl::StatusOr<net::Response> reply = context_.client.Send(request);
    if (absl::IsResourceExhausted(reply.status())) {
      return absl::OutOfRangeError(reply.status().message());
    }
    if (!reply.ok() && !HostIsFailing(reply)) return reply;
    if (!HostIsFailing(reply)) {
      context_.state.NoteAnswer(route);
      context_.state.NoteAnswer(repository_route);
    }
    if (reply.ok() && !IsTransient(reply->status)) {
      context_.deadline.NoteAnswer();
      return reply;
    }

    if (context_.strained != nullptr) *context_.strained = true;
    const absl::Status failure = reply.ok() ? StatusError(host, reply->status, "") : reply.status();
    absl::Duration delay = Backoff(attempt, absl::Milliseconds(200), absl::Seconds(3));
    if (reply.ok()) delay = std::max(delay, RequestedPause(*reply));
    // A host that was left little time is not to blame for using it up.
    const bool rushed =
        absl::IsDeadlineExceeded(failure) && request.timeout < context_.settings.timeout / 4;
    const bool last = attempt == kMaxAttempts || !Pause(delay);
    // A blip that a quick retry mends does not count.
    if (HostIsFailing(reply) && !rushed && (last || absl::IsDeadlineExceeded(failure))) {
      context_.state.NoteFailure(route, repository_.path, failure, SteadyNow());
      context_.state.NoteFailure(repository_route, repository_.ToString(), failure, SteadyNow());
    }
    if (!last) continue;
    if (absl::IsResourceExhausted(failure)) {
      context_.state.Throttle(identity, SteadyNow() + std::min(delay, absl::Hours(1)));
    }
    return failure;
  }
}

}  // namespace nodefit::oci
