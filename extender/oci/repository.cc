#include "extender/oci/repository.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "matcher/doc/json.h"
#include "matcher/doc/status_macros.h"
#include "matcher/spec/parse.h"

namespace nodefit::oci {
namespace {

using doc::Value;

constexpr size_t kMaxPlatforms = 64;
constexpr int kMaxIndexDepth = 3;
constexpr int kMaxReferrerPages = 100;
constexpr size_t kMaxReferrers = 10'000;
constexpr size_t kMaxValuesPerManifest = 200'000;

absl::StatusOr<Value> ParseManifest(absl::string_view bytes) {
  return doc::ParseJson(bytes, {.max_values = kMaxValuesPerManifest});
}

bool IsIndexType(absl::string_view media_type) {
  return absl::StartsWith(media_type, "application/vnd.oci.image.index.v1+json") ||
         absl::StartsWith(media_type, "application/vnd.docker.distribution.manifest.list.v2+json");
}

bool IsImageConfigType(absl::string_view media_type) {
  return media_type == "application/vnd.oci.image.config.v1+json" ||
         media_type == "application/vnd.docker.container.image.v1+json";
}

// Older writers leave a descriptor's type blank, or put the empty config's there.
bool MayBeArtifact(const Value& descriptor) {
  const std::string& type = descriptor["artifactType"].text();
  return IsDigest(descriptor["digest"].text()) &&
         (type == kArtifactType || type.empty() || type == "application/vnd.oci.empty.v1+json");
}

const Value& CreatedAnnotation(const Value& holder) {
  return holder["annotations"]["org.opencontainers.image.created"];
}

absl::Time CreatedTime(const Value& holder) {
  absl::Time time;
  const bool valid =
      absl::ParseTime(absl::RFC3339_full, CreatedAnnotation(holder).text(), &time, nullptr);
  return valid && time != absl::InfiniteFuture() ? time : absl::InfinitePast();
}

Platform PlatformOfEntry(const Value& entry) {
  return Platform::Of(entry["platform"]["os"].text(), entry["platform"]["architecture"].text());
}

// Whether the entry is for the variant that a platform's bare name stands for.
bool IsUsualVariant(const Value& entry) {
  const std::string& variant = entry["platform"]["variant"].text();
  const std::string architecture = PlatformOfEntry(entry).architecture;
  return variant.empty() || (architecture == "amd64" && variant == "v1") ||
         (architecture == "arm64" && (variant == "v8" || variant == "8")) ||
         (architecture == "arm" && (variant == "v7" || variant == "7"));
}

absl::Status Mismatch(absl::string_view digest) {
  return absl::DataLossError(
      absl::StrCat("the registry sent content that does not match its digest ", digest));
}

}  // namespace

absl::StatusOr<Image> RepositoryReader::Read(const Reference& reference) {
  std::string digest = reference.digest;
  if (digest.empty() && previous_ != nullptr) {
    NODEFIT_ASSIGN_OR_RETURN(digest, ResolveTag(reference.tag));
  }
  Image image;
  if (previous_ != nullptr && previous_->digest == digest) {
    image = *previous_;
  } else {
    NODEFIT_ASSIGN_OR_RETURN(const Manifest manifest,
                             ReadManifest(digest.empty() ? reference.tag : digest));
    image.digest = manifest.digest;
    NODEFIT_RETURN_IF_ERROR(AddPlatforms(manifest, 1, image));
  }
  NODEFIT_ASSIGN_OR_RETURN(image.artifact, NewestArtifact(image.digest));
  for (PlatformManifest& child : image.manifests) {
    if (child.digest == image.digest || !child.platform.known()) continue;
    NODEFIT_ASSIGN_OR_RETURN(child.artifact, NewestArtifact(child.digest));
  }
  return image;
}

// By HEAD, which Docker Hub does not count against its quota. Empty if that does not tell.
absl::StatusOr<std::string> RepositoryReader::ResolveTag(const std::string& tag) {
  NODEFIT_ASSIGN_OR_RETURN(const Fetched reply,
                           session_.Fetch("HEAD", session_.UrlOf("manifests/" + tag)));
  const absl::string_view digest = reply.Header("docker-content-digest");
  return std::string(reply.status == 200 && IsDigest(digest) ? digest : "");
}

absl::StatusOr<RepositoryReader::Manifest> RepositoryReader::ReadManifest(
    const std::string& tag_or_digest) {
  const std::string what = "manifests/" + tag_or_digest;
  NODEFIT_ASSIGN_OR_RETURN(const Fetched reply, session_.Fetch("GET", session_.UrlOf(what)));
  if (reply.status != 200) return session_.Unexpected(reply, what);
  const absl::string_view promised =
      IsDigest(tag_or_digest) ? tag_or_digest : reply.Header("docker-content-digest");
  const std::string digest = DigestOf(reply.body, promised);
  if (IsDigest(promised) && digest != promised) return Mismatch(promised);
  absl::StatusOr<Value> content = ParseManifest(reply.body);
  if (!content.ok() || !content->is_map()) {
    return absl::DataLossError(absl::StrCat(what, " is not a manifest"));
  }
  return Manifest{digest, *std::move(content)};
}

absl::StatusOr<std::string> RepositoryReader::ReadBlob(const Value& descriptor, size_t limit) {
  const std::string& digest = descriptor["digest"].text();
  const int64_t size = descriptor["size"].AsInteger().value_or(-1);
  if (!IsDigest(digest) || size < 0) {
    return absl::DataLossError("a manifest names content without a valid digest and size");
  }
  const std::string what = "blobs/" + digest;
  if (static_cast<size_t>(size) > limit) {
    return absl::OutOfRangeError(
        absl::StrCat(what, " is larger than the limit of ", limit >> 20, " MiB"));
  }
  NODEFIT_ASSIGN_OR_RETURN(Fetched reply, session_.Fetch("GET", session_.UrlOf(what), limit));
  if (reply.status != 200) return session_.Unexpected(reply, what);
  if (std::ssize(reply.body) != size || DigestOf(reply.body, digest) != digest) {
    return Mismatch(digest);
  }
  return std::move(reply.body);
}

absl::Status RepositoryReader::AddPlatforms(const Manifest& manifest, int depth, Image& image) {
  if (!manifest.content["manifests"].is_list()) {
    Value config;
    if (const Value& descriptor = manifest.content["config"];
        IsImageConfigType(descriptor["mediaType"].text())) {
      // An unreadable config leaves the platform unknown; it must not switch off the spec.
      const absl::StatusOr<std::string> bytes = ReadBlob(descriptor, kMaxManifestBytes);
      if (bytes.ok()) config = ParseManifest(*bytes).value_or(Value());
      if (!absl::IsNotFound(bytes.status()) && !absl::IsOutOfRange(bytes.status())) {
        NODEFIT_RETURN_IF_ERROR(bytes.status());
      }
    }
    image.manifests.push_back(
        {Platform::Of(config["os"].text(), config["architecture"].text()), manifest.digest});
    return absl::OkStatus();
  }
  std::set<Platform> has_usual_variant;
  for (const Value& child : manifest.content["manifests"].items()) {
    if (IsUsualVariant(child)) has_usual_variant.insert(PlatformOfEntry(child));
  }
  for (const Value& child : manifest.content["manifests"].items()) {
    const std::string& digest = child["digest"].text();
    const Platform platform = PlatformOfEntry(child);
    // A node pulls amd64 rather than amd64/v3, so the latter's spec must not be held against it.
    if (!IsUsualVariant(child) && has_usual_variant.contains(platform)) continue;
    if (platform.os == "unknown" || !IsDigest(digest)) continue;  // An attestation.
    if (image.manifests.size() == kMaxPlatforms) {
      return absl::OutOfRangeError(
          absl::StrCat("the index lists more than the limit of ", kMaxPlatforms, " platforms"));
    }
    if (depth == kMaxIndexDepth || (platform.known() && !IsIndexType(child["mediaType"].text()))) {
      image.manifests.push_back({platform, digest});
      continue;
    }
    NODEFIT_ASSIGN_OR_RETURN(const Manifest nested, ReadManifest(digest));
    NODEFIT_RETURN_IF_ERROR(AddPlatforms(nested, depth + 1, image));
  }
  return absl::OkStatus();
}

absl::StatusOr<Artifact> RepositoryReader::NewestArtifact(const std::string& subject) {
  NODEFIT_ASSIGN_OR_RETURN(std::vector<Value> referrers, ReferrersByApi(subject));
  NODEFIT_ASSIGN_OR_RETURN(Artifact artifact, NewestOf(referrers, subject));
  if (!artifact.digest.empty()) return artifact;
  // Some registries answer the API with an empty list although they do not implement it.
  NODEFIT_ASSIGN_OR_RETURN(referrers, ReferrersByTag(subject));
  return NewestOf(referrers, subject);
}

absl::StatusOr<std::vector<Value>> RepositoryReader::ReferrersByApi(const std::string& subject) {
  std::vector<Value> referrers;
  std::string url = session_.UrlOf(
      absl::StrCat("referrers/", subject, "?artifactType=", net::Escape(kArtifactType)));
  for (int page = 1; has_referrers_api_ && !url.empty(); ++page) {
    if (page > kMaxReferrerPages || referrers.size() > kMaxReferrers) {
      return absl::OutOfRangeError(absl::StrCat("the referrers exceed the limit of ", kMaxReferrers,
                                                " in ", kMaxReferrerPages, " pages"));
    }
    NODEFIT_ASSIGN_OR_RETURN(const Fetched reply, session_.Fetch("GET", url));
    if (reply.status != 200 || !IsIndexType(reply.Header("content-type"))) {
      if (page > 1)
        return absl::UnavailableError(session_.Unexpected(reply, "referrers").message());
      // 404 may be about this one subject.
      has_referrers_api_ = reply.status == 404 && absl::StrContains(reply.body, "MANIFEST_UNKNOWN");
      break;
    }
    const absl::StatusOr<Value> index = ParseManifest(reply.body);
    if (!index.ok()) return absl::DataLossError("the list of referrers is not an index");
    for (const Value& descriptor : (*index)["manifests"].items()) {
      if (MayBeArtifact(descriptor)) referrers.push_back(descriptor);
    }
    url.clear();
    const auto [first, end] = reply.headers.equal_range("link");
    for (auto header = first; header != end && url.empty(); ++header)
      url = NextLink(header->second);
    if (url.empty()) break;
    const absl::StatusOr<net::Url> next = net::Url::Parse(url, reply.url);
    if (!next.ok()) return absl::DataLossError("the next page of referrers has an invalid URL");
    url = next->text;
  }
  return referrers;
}

absl::StatusOr<std::vector<Value>> RepositoryReader::ReferrersByTag(const std::string& subject) {
  const std::string what =
      "manifests/" + absl::StrReplaceAll(subject.substr(0, 7 + 64), {{":", "-"}});
  std::vector<Value> referrers;
  if (has_referrers_api_) {
    // The tag is then unlikely to exist, and a HEAD counts against no quota.
    NODEFIT_ASSIGN_OR_RETURN(const Fetched probe, session_.Fetch("HEAD", session_.UrlOf(what)));
    if (probe.status == 404) return referrers;
  }
  NODEFIT_ASSIGN_OR_RETURN(const Fetched reply, session_.Fetch("GET", session_.UrlOf(what)));
  if (reply.status == 404) return referrers;
  if (reply.status != 200) return session_.Unexpected(reply, what);
  if (DigestOf(reply.body, subject) == subject) return referrers;  // GitLab sends the image itself.
  const absl::StatusOr<Value> index = ParseManifest(reply.body);
  if (!index.ok()) return absl::DataLossError(absl::StrCat(what, " is not a manifest"));
  for (const Value& descriptor : (*index)["manifests"].items()) {
    if (MayBeArtifact(descriptor)) referrers.push_back(descriptor);
  }
  return referrers;
}

// Null if it has been deleted, or is not a compatibility artifact of `subject`.
absl::StatusOr<Value> RepositoryReader::ReadArtifactManifest(const std::string& digest,
                                                             const std::string& subject) {
  absl::StatusOr<Manifest> manifest = ReadManifest(digest);
  if (absl::IsNotFound(manifest.status())) return Value();
  NODEFIT_RETURN_IF_ERROR(manifest.status());
  const Value& content = manifest->content;
  const bool typed = content["artifactType"].text() == kArtifactType ||
                     content["config"]["mediaType"].text() == kArtifactType;
  if (!typed || content["subject"]["digest"].text() != subject) return Value();
  return std::move(manifest->content);
}

const Artifact* RepositoryReader::KnownArtifact(const std::string& digest,
                                                const std::string& subject) const {
  if (previous_ == nullptr) return nullptr;
  if (previous_->digest == subject && previous_->artifact.digest == digest) {
    return &previous_->artifact;
  }
  for (const PlatformManifest& child : previous_->manifests) {
    if (child.digest == subject && child.artifact.digest == digest) return &child.artifact;
  }
  return nullptr;
}

absl::StatusOr<Artifact> RepositoryReader::NewestOf(const std::vector<Value>& referrers,
                                                    const std::string& subject) {
  std::vector<Candidate> candidates;
  for (const Value& descriptor : referrers) {
    Candidate candidate{CreatedTime(descriptor), descriptor["digest"].text()};
    if (CreatedAnnotation(descriptor).is_null()) {
      NODEFIT_ASSIGN_OR_RETURN(const Value manifest,
                               ReadArtifactManifest(candidate.digest, subject));
      if (manifest.is_null()) continue;
      candidate.created = CreatedTime(manifest);
    }
    candidates.push_back(std::move(candidate));
  }
  // oras stamps whole seconds and lists in order of attaching, so of equals the last is newest.
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.created < b.created; });
  for (auto newest = candidates.rbegin(); newest != candidates.rend(); ++newest) {
    if (const Artifact* known = KnownArtifact(newest->digest, subject)) {
      // The fallback tag goes on listing an artifact that has been deleted.
      NODEFIT_ASSIGN_OR_RETURN(
          const Fetched reply,
          session_.Fetch("HEAD", session_.UrlOf("manifests/" + known->digest)));
      if (reply.status == 404) continue;
      return *known;
    }
    NODEFIT_ASSIGN_OR_RETURN(const Value manifest, ReadArtifactManifest(newest->digest, subject));
    if (manifest.is_null()) continue;
    if (manifest["layers"].items().empty()) {
      return absl::InvalidArgumentError(absl::StrCat("artifact ", newest->digest, " has no layer"));
    }
    NODEFIT_ASSIGN_OR_RETURN(std::string spec,
                             ReadBlob(manifest["layers"].items()[0], matcher::kMaxSpecBytes));
    return Artifact{newest->digest, std::move(spec)};
  }
  return Artifact();
}

}  // namespace nodefit::oci
