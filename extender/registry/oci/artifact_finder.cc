#include "extender/registry/oci/artifact_finder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "extender/registry/oci/headers.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/documents.h"
#include "matcher/needs/reference.h"
#include "matcher/spec/parse.h"

namespace nodefit::oci {
namespace {

using doc::Value;

constexpr int kMaxReferrerPages = 100;
constexpr size_t kMaxReferrers = 10'000;

// Older writers leave a descriptor's type blank, or put the empty config's there.
void AddPossibleArtifacts(const Value& index, std::vector<Value>& descriptors) {
  for (const Value& descriptor : index["manifests"].items()) {
    const std::string& type = descriptor["artifactType"].text();
    if (matcher::IsDigest(descriptor["digest"].text()) &&
        (type == kArtifactType || type.empty() || type == "application/vnd.oci.empty.v1+json")) {
      descriptors.push_back(descriptor);
    }
  }
}

const Value& CreatedAnnotation(const Value& holder) {
  return holder["annotations"]["org.opencontainers.image.created"];
}

absl::Time CreatedTime(const Value& holder) {
  const std::optional<absl::Time> time = ParseTimestamp(CreatedAnnotation(holder).text());
  return time && *time != absl::InfiniteFuture() ? *time : absl::InfinitePast();
}

// Whether the fault lies in one artifact, rather than in the way to the registry.
bool IsFaultOfContent(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsOutOfRange(status) ||
         absl::IsDataLoss(status) || absl::IsNotFound(status);
}

// Empty after the last page.
absl::StatusOr<std::string> NextPage(const Fetched& reply) {
  const auto [first, end] = reply.headers.equal_range("link");
  for (auto header = first; header != end; ++header) {
    const std::string link = NextLink(header->second);
    if (link.empty()) continue;
    const absl::StatusOr<net::Url> next = net::Url::Parse(link, reply.url);
    if (!next.ok()) return absl::DataLossError("the next page of referrers has an invalid URL");
    return next->text;
  }
  return "";
}

}  // namespace

absl::StatusOr<Artifact> ArtifactFinder::Find(const std::string& subject, const Artifact& known) {
  NODEFIT_ASSIGN_OR_RETURN(const Referrers listed, ListByApi(subject));
  NODEFIT_ASSIGN_OR_RETURN(const Artifact by_api, NewestValid(listed.descriptors, subject, known));
  if (by_api.exists()) return by_api;
  // Some registries answer the API with an empty list although they do not implement it.
  bool tag_left_registry = false;
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<Value> tagged,
                           ListByTag(subject, listed.answered, tag_left_registry));
  NODEFIT_ASSIGN_OR_RETURN(Artifact by_tag, NewestValid(tagged, subject, known));
  if (by_tag.problem.empty()) by_tag.problem = by_api.problem;
  // The host that failed may be the real registry: if it listed an artifact before, or if all calls
  // are passed on.
  if (!by_tag.exists() && (known.exists() || tag_left_registry)) {
    NODEFIT_RETURN_IF_ERROR(listed.failure_elsewhere);
  }
  return by_tag;
}

absl::StatusOr<ArtifactFinder::Referrers> ArtifactFinder::ListByApi(const std::string& subject) {
  Referrers referrers;
  if (!may_have_api_) return referrers;
  std::string url = session_.UrlOf(
      absl::StrCat("referrers/", subject, "?artifactType=", net::Escape(kArtifactType)));
  for (int page = 1; !url.empty(); ++page) {
    if (page > kMaxReferrerPages || referrers.descriptors.size() > kMaxReferrers) {
      return absl::OutOfRangeError(absl::StrCat("the referrers exceed the limit of ", kMaxReferrers,
                                                " in ", kMaxReferrerPages, " pages"));
    }
    bool left_registry = false;
    const absl::StatusOr<Fetched> reply =
        session_.Fetch("GET", url, {.left_registry = &left_registry});
    if (!reply.ok()) {
      // GHCR, which has no such API, redirects the call to a web page that may refuse it.
      if (page > 1 || !left_registry) return reply.status();
      session_.RenewDeadline();
      return Referrers{.failure_elsewhere = reply.status()};
    }
    if (reply->status != 200 || !IsIndexType(reply->Header("content-type"))) {
      if (page > 1) {
        return absl::UnavailableError(session_.Unexpected(*reply, "referrers").message());
      }
      const bool about_this_subject =
          reply->status == 404 && absl::StrContains(reply->body, "MANIFEST_UNKNOWN");
      if (!about_this_subject) may_have_api_ = false;
      break;
    }
    const absl::StatusOr<Value> index = ParseManifest(reply->body);
    if (!index.ok()) return absl::DataLossError("the list of referrers is not an index");
    referrers.answered = true;
    AddPossibleArtifacts(*index, referrers.descriptors);
    NODEFIT_ASSIGN_OR_RETURN(url, NextPage(*reply));
  }
  return referrers;
}

// Without the API, clients list a subject's referrers in an index under the tag sha256-HEX.
absl::StatusOr<std::vector<Value>> ArtifactFinder::ListByTag(const std::string& subject,
                                                             bool api_answered,
                                                             bool& left_registry) {
  const std::string what =
      "manifests/" + absl::StrReplaceAll(subject.substr(0, 7 + 64), {{":", "-"}});
  std::vector<Value> descriptors;
  if (api_answered) {
    // The tag is then unlikely to exist, and a HEAD counts against no quota. Artifactory answers
    // 403 for an absent tag, and the API's answer shows that the credential is good.
    NODEFIT_ASSIGN_OR_RETURN(const Fetched probe, session_.Fetch("HEAD", session_.UrlOf(what),
                                                                 {.forbidden_is_an_answer = true}));
    if (probe.status == 404 || probe.status == 403) return descriptors;
  }
  NODEFIT_ASSIGN_OR_RETURN(const Fetched reply, session_.Fetch("GET", session_.UrlOf(what),
                                                               {.left_registry = &left_registry}));
  if (reply.status == 404) return descriptors;
  if (reply.status != 200) return session_.Unexpected(reply, what);
  // GitLab sends the image itself.
  if (matcher::DigestOf(reply.body, subject) == subject) return descriptors;
  const absl::StatusOr<Value> index = ParseManifest(reply.body);
  if (!index.ok()) return absl::DataLossError(absl::StrCat(what, " is not a manifest"));
  AddPossibleArtifacts(*index, descriptors);
  return descriptors;
}

absl::StatusOr<Artifact> ArtifactFinder::NewestValid(const std::vector<Value>& descriptors,
                                                     const std::string& subject,
                                                     const Artifact& known) {
  std::vector<std::pair<absl::Time, std::string>> candidates;
  for (const Value& descriptor : descriptors) {
    const std::string& digest = descriptor["digest"].text();
    absl::Time created = CreatedTime(descriptor);
    if (CreatedAnnotation(descriptor).is_null()) {
      const absl::StatusOr<Value> manifest = ReadArtifactManifest(digest, subject);
      if (!manifest.ok() && !IsFaultOfContent(manifest.status())) return manifest.status();
      if (manifest.ok() && manifest->is_null()) continue;
      if (manifest.ok()) created = CreatedTime(*manifest);
    }
    candidates.emplace_back(created, digest);
  }
  // oras stamps whole seconds and lists in order of attaching, so of equals the last is newest.
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  std::string problem;
  for (int broken = 0; !candidates.empty() && broken < kMaxBrokenArtifacts; candidates.pop_back()) {
    const auto& [time, digest] = candidates.back();
    const std::string created = time == absl::InfinitePast() ? "" : Timestamp(time);
    if (digest == known.digest) {
      // The fallback tag goes on listing an artifact that has been deleted.
      NODEFIT_ASSIGN_OR_RETURN(const Fetched reply,
                               session_.Fetch("HEAD", session_.UrlOf("manifests/" + digest)));
      if (reply.status == 404) continue;
      return Artifact{digest, known.spec, problem, created};
    }
    const absl::StatusOr<Artifact> artifact = ReadArtifact(digest, subject);
    if (artifact.ok() && artifact->exists())
      return Artifact{digest, artifact->spec, problem, created};
    if (artifact.ok()) continue;
    if (!IsFaultOfContent(artifact.status())) return artifact.status();
    if (++broken == 1) problem = std::string(artifact.status().message());
  }
  return Artifact{.problem = problem};
}

// Gives an empty Artifact where ReadArtifactManifest() gives null.
absl::StatusOr<Artifact> ArtifactFinder::ReadArtifact(const std::string& digest,
                                                      const std::string& subject) {
  NODEFIT_ASSIGN_OR_RETURN(const Value manifest, ReadArtifactManifest(digest, subject));
  if (manifest.is_null()) return Artifact();
  const std::string name = ArtifactName(digest);
  if (manifest["layers"].items().empty()) return absl::InvalidArgumentError(name + " has no layer");
  absl::StatusOr<std::string> spec =
      content_.ReadBlob(manifest["layers"].items()[0], matcher::kMaxSpecBytes);
  if (!spec.ok()) return doc::WithContext(name, spec.status());
  NODEFIT_RETURN_IF_ERROR(matcher::ParseSpec(*spec, name).status());
  return Artifact{digest, *std::move(spec)};
}

// Null if it has been deleted, or is not a compatibility artifact of `subject`.
absl::StatusOr<Value> ArtifactFinder::ReadArtifactManifest(const std::string& digest,
                                                           const std::string& subject) {
  absl::StatusOr<Manifest> manifest = content_.ReadManifest(digest);
  if (absl::IsNotFound(manifest.status())) return Value();
  NODEFIT_RETURN_IF_ERROR(manifest.status());
  const Value& content = manifest->content;
  const bool typed = content["artifactType"].text() == kArtifactType ||
                     content["config"]["mediaType"].text() == kArtifactType;
  if (!typed || content["subject"]["digest"].text() != subject) return Value();
  return std::move(manifest->content);
}

}  // namespace nodefit::oci
