#include "extender/io/kube/api_client.h"

#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/io/kube/splitters.h"
#include "extender/io/system/pacing.h"
#include "extender/io/system/packed_texts.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"

namespace nodefit::kube {
namespace {

constexpr size_t kPageBlockBytes = size_t{512} << 10;
constexpr size_t kMaxPackedPageBytes = size_t{64} << 20;

absl::StatusOr<doc::Value> ParseReply(absl::string_view json) {
  absl::StatusOr<doc::Value> value = doc::ParseJson(json, {.omit = {"managedFields"}});
  if (value.ok()) return value;
  return absl::UnavailableError(absl::StrCat("the API server's reply: ", value.status().message()));
}

absl::StatusCode CodeOf(int http_status) {
  switch (http_status) {
    case 400:
    case 422:
      return absl::StatusCode::kInvalidArgument;
    case 401:
      return absl::StatusCode::kUnauthenticated;
    case 403:
      return absl::StatusCode::kPermissionDenied;
    case 404:
      return absl::StatusCode::kNotFound;
    case 409:
      return absl::StatusCode::kAborted;
    case 410:
      return absl::StatusCode::kOutOfRange;
    case 429:
      return absl::StatusCode::kResourceExhausted;
    default:
      return absl::StatusCode::kUnavailable;
  }
}

// The plugin's errors are shown. If there is a terminal it may also prompt there, and has no time
// limit, since a person may take minutes over a password or a login in the browser.
void ShareConsoleWith(ExecPlugin& plugin) {
  Subprocess& process = plugin.process;
  const bool input_is_terminal = isatty(STDIN_FILENO) == 1;
  process.shows_errors = true;
  process.shares_input = input_is_terminal && plugin.may_read_terminal;
  process.in_foreground = input_is_terminal || isatty(STDERR_FILENO) == 1;
  if (process.in_foreground) process.timeout = absl::InfiniteDuration();
}

// An ExecCredential's spec.cluster. As in client-go, empty fields other than `config` are left out.
doc::Value ClusterInfoFor(const Connection& connection, const std::string& ca) {
  using doc::Value;
  Value cluster = Value::Map().SetText("server", connection.server);
  if (!connection.tls_server_name.empty()) {
    cluster.SetText("tls-server-name", connection.tls_server_name);
  }
  if (connection.insecure) cluster.Set("insecure-skip-tls-verify", Value::Bool(true));
  if (!ca.empty()) cluster.SetText("certificate-authority-data", absl::Base64Escape(ca));
  if (!connection.proxy.empty()) cluster.SetText("proxy-url", connection.proxy);
  if (connection.disable_compression) cluster.Set("disable-compression", Value::Bool(true));
  cluster.Set("config", connection.exec_config);
  return cluster;
}

}  // namespace

std::string CorePath(absl::string_view ns, absl::string_view resource, absl::string_view name) {
  return absl::StrCat("/api/v1/namespaces/", net::Escape(ns), "/", resource,
                      name.empty() ? "" : "/", net::Escape(name));
}

std::string WithQuery(absl::string_view path, absl::string_view name, absl::string_view value) {
  return absl::StrCat(path, absl::StrContains(path, '?') ? "&" : "?", name, "=",
                      net::Escape(value));
}

Call MergePatch(std::string path, const doc::Value& patch) {
  return {.method = "PATCH",
          .path = std::move(path),
          .body = doc::ToJson(patch),
          .content_type = "application/merge-patch+json"};
}

absl::Status StatusOf(int http_status, absl::string_view body) {
  if (http_status >= 200 && http_status < 300) return absl::OkStatus();
  const absl::StatusOr<doc::Value> status = doc::ParseJson(body);
  const absl::string_view message =
      status.ok() ? (*status)["message"].text() : absl::StripAsciiWhitespace(body);
  const bool from_future = absl::StrContains(message, "Too large resource version");
  return {from_future ? absl::StatusCode::kOutOfRange : CodeOf(http_status),
          absl::StrCat("the API server answered ", http_status, ": ", Printable(message, 1000))};
}

ApiClient::ApiClient(Connection connection, Caller caller) : connection_(std::move(connection)) {
  if (caller == Caller::kCommand && connection_.exec) ShareConsoleWith(*connection_.exec);
}

ApiClient::~ApiClient() {
  closing_ = true;
  if (exec_run_.valid()) exec_run_.wait();
}

absl::StatusOr<std::unique_ptr<ApiClient>> ApiClient::Connect(const std::string& kubeconfig,
                                                              const std::string& context,
                                                              Caller caller) {
  NODEFIT_ASSIGN_OR_RETURN(Connection connection, FindConnection(kubeconfig, context));
  return std::make_unique<ApiClient>(std::move(connection), caller);
}

absl::StatusOr<ApiClient::Identity> ApiClient::RunExecPlugin(const std::string& ca) const {
  using doc::Value;
  const ExecPlugin& plugin = *connection_.exec;
  Value spec = Value::Map().Set("interactive", Value::Bool(plugin.process.shares_input));
  if (plugin.wants_cluster_info) spec.Set("cluster", ClusterInfoFor(connection_, ca));
  Subprocess process = plugin.process;
  process.cancelled = &closing_;
  process.environment["KUBERNETES_EXEC_INFO"] =
      doc::ToJson(Value::Map()
                      .SetText("apiVersion", plugin.api_version)
                      .SetText("kind", "ExecCredential")
                      .Set("spec", std::move(spec)));
  const absl::StatusOr<std::string> output = RunForOutput(process);
  if (IsProgramMissing(output.status()) && !plugin.install_hint.empty()) {
    return absl::UnavailableError(
        absl::StrCat(output.status().message(), "; ",
                     Printable(absl::StripAsciiWhitespace(plugin.install_hint), 1000)));
  }
  if (!output.ok()) return output.status();

  const Value credential = doc::ParseDocument(*output, "").value_or(Value());
  const Value& status = credential["status"];
  Identity identity{status["token"].text(), status["clientCertificateData"].text(),
                    status["clientKeyData"].text()};
  if (credential["apiVersion"].text() != plugin.api_version ||
      (identity.token.empty() && (identity.certificate.empty() || identity.key.empty()))) {
    return absl::UnauthenticatedError(
        absl::StrCat(process.argv[0], ": it printed no ExecCredential of ", plugin.api_version));
  }
  identity.expires =
      ParseTimestamp(status["expirationTimestamp"].text()).value_or(absl::InfiniteFuture());
  return identity;
}

// Calls share one run of the plugin, on a thread of its own. So each can give up at its own timeout
// or cancellation, and a slow plugin still finishes for the next.
absl::StatusOr<ApiClient::Identity> ApiClient::AwaitExecIdentity(const net::Request& request,
                                                                 bool renew) {
  const auto ends_within = [](const auto& future, int milliseconds) {
    return future.wait_for(std::chrono::milliseconds(milliseconds)) == std::future_status::ready;
  };
  std::shared_future<absl::StatusOr<Identity>> run;
  {
    const MutexLock lock(exec_mutex_);
    if (!exec_run_.valid() ||
        (ends_within(exec_run_, 0) &&
         (renew || !exec_run_.get().ok() || absl::Now() >= exec_run_.get()->expires))) {
      exec_run_ =
          std::async(std::launch::async, &ApiClient::RunExecPlugin, this, request.tls.ca_pem);
    }
    run = exec_run_;
  }

  // The time that a person takes to log in does not count against the call.
  const absl::Time deadline = connection_.exec->process.in_foreground
                                  ? absl::InfiniteFuture()
                                  : SteadyNow() + request.timeout;
  while (!ends_within(run, 20)) {
    if (request.cancelled != nullptr && *request.cancelled) return absl::CancelledError("stopping");
    if (SteadyNow() >= deadline) {
      return absl::DeadlineExceededError(absl::StrCat(connection_.exec->process.argv[0],
                                                      ": no answer within ",
                                                      absl::FormatDuration(request.timeout)));
    }
  }
  return run.get();
}

absl::Status ApiClient::Authenticate(net::Request& request, bool renew) {
  NODEFIT_ASSIGN_OR_RETURN(request.tls.ca_pem, connection_.ca.Read());
  Identity identity;
  if (connection_.exec) {
    NODEFIT_ASSIGN_OR_RETURN(identity, AwaitExecIdentity(request, renew));
  } else if (connection_.oidc) {
    NODEFIT_ASSIGN_OR_RETURN(identity.token, connection_.oidc->TokenAt(absl::Now()));
  } else {
    NODEFIT_ASSIGN_OR_RETURN(identity.token, connection_.token.Read());
    absl::StripAsciiWhitespace(&identity.token);
  }
  if (identity.certificate.empty()) {
    NODEFIT_ASSIGN_OR_RETURN(identity.certificate, connection_.certificate.Read());
    NODEFIT_ASSIGN_OR_RETURN(identity.key, connection_.key.Read());
  }
  request.tls.certificate_pem = std::move(identity.certificate);
  request.tls.key_pem = std::move(identity.key);
  if (!identity.token.empty()) request.headers["Authorization"] = "Bearer " + identity.token;
  if (!connection_.basic_login.empty()) {
    request.headers["Authorization"] = "Basic " + absl::Base64Escape(connection_.basic_login);
  }
  return absl::OkStatus();
}

absl::StatusOr<net::Response> ApiClient::Send(const Call& call) {
  net::Request request{
      .method = call.method,
      .headers = connection_.impersonation,
      .body = call.body,
      .tls = {.server_name = connection_.tls_server_name, .insecure = connection_.insecure},
      .proxy = connection_.proxy,
      .timeout = call.timeout,
      .stream = call.stream,
      .cancelled = call.cancelled};
  request.headers["Accept"] = call.accept;
  if (!call.body.empty()) request.headers["Content-Type"] = call.content_type;
  NODEFIT_ASSIGN_OR_RETURN(request.url, net::Url::Parse(connection_.server + call.path));
  // Credentials go only over TLS. Impersonation is no secret, and `kubectl proxy` passes it on.
  if (request.url.scheme != "https") return client_.Send(request);

  NODEFIT_RETURN_IF_ERROR(Authenticate(request, /*renew=*/false));
  absl::StatusOr<net::Response> response = client_.Send(request);
  if (!response.ok() || response->status != 401 || !connection_.exec) return response;
  NODEFIT_RETURN_IF_ERROR(Authenticate(request, /*renew=*/true));
  return client_.Send(request);
}

absl::StatusOr<std::string> ApiClient::Fetch(const Call& call) {
  constexpr int kMaxAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    NODEFIT_ASSIGN_OR_RETURN(net::Response response, Send(call));
    const std::optional<absl::Duration> delay = response.RetryAfter(absl::Now());
    const bool throttled = response.status == 429 || response.status >= 500;
    const bool cancelled = call.cancelled != nullptr && *call.cancelled;
    if (throttled && delay && *delay <= absl::Seconds(2) && attempt < kMaxAttempts && !cancelled) {
      absl::SleepFor(*delay);
      continue;
    }
    NODEFIT_RETURN_IF_ERROR(StatusOf(response.status, response.body));
    return std::move(response.body);
  }
}

absl::StatusOr<doc::Value> ApiClient::Do(const Call& call) {
  NODEFIT_ASSIGN_OR_RETURN(const std::string body, Fetch(call));
  return ParseReply(body);
}

absl::Status ApiClient::List(const std::string& path,
                             const std::function<void(const doc::Value&)>& visit,
                             const std::atomic<bool>* cancelled) {
  const std::string first_page = WithQuery(path, "limit", "250");
  for (std::string page_path = first_page;;) {
    // A page is kept compressed until it has all arrived, so that the time which `visit` takes
    // does not count against the call's timeout.
    PackedTexts page(kPageBlockBytes);
    ListSplitter splitter([&page](absl::string_view json) {
      page.Add(json);
      if (page.bytes() <= kMaxPackedPageBytes) return absl::OkStatus();
      return absl::ResourceExhaustedError(absl::StrCat(
          "a page of the list is larger than the limit of ", kMaxPackedPageBytes >> 20, " MiB"));
    });
    const auto feed = [&splitter](absl::string_view piece) { return splitter.Feed(piece); };
    NODEFIT_RETURN_IF_ERROR(
        Fetch({.path = page_path, .stream = feed, .cancelled = cancelled}).status());
    NODEFIT_ASSIGN_OR_RETURN(const doc::Value metadata, splitter.Finish());
    for (size_t i = 0; i < page.size(); ++i) {
      NODEFIT_ASSIGN_OR_RETURN(const doc::Value object, ParseReply(page.Get(i)));
      visit(object);
    }
    const std::string& token = metadata["continue"].text();
    if (token.empty()) return absl::OkStatus();
    page_path = WithQuery(first_page, "continue", token);
  }
}

}  // namespace nodefit::kube
