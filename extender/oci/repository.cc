#include "extender/oci/repository.h"

#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "extender/oci/side_by_side.h"
#include "matcher/base/status_macros.h"

namespace nodefit::oci {
namespace {

using doc::Value;

constexpr size_t kMaxPlatforms = 64;
constexpr int kMaxIndexDepth = 3;

bool IsImageConfigType(absl::string_view media_type) {
  return media_type == "application/vnd.oci.image.config.v1+json" ||
         media_type == "application/vnd.docker.container.image.v1+json";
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

}  // namespace

absl::StatusOr<Image> RepositoryReader::Read(const matcher::Reference& reference) {
  const Image* previous = earlier_.image;
  Image image{.digest = reference.digest};
  if (image.digest.empty() && (previous != nullptr || earlier_.content->bytes() != 0)) {
    NODEFIT_ASSIGN_OR_RETURN(image.digest, content_.ResolveTag(reference.tag));
  }
  std::optional<Manifest> manifest;
  if (image.digest.empty()) {
    NODEFIT_ASSIGN_OR_RETURN(manifest, content_.ReadManifest(reference.tag));
    image.digest = manifest->digest;
  }
  const bool unchanged = previous != nullptr && previous->digest == image.digest;
  if (unchanged && earlier_.tag_only) return *previous;
  if (!unchanged && previous != nullptr && earlier_.on_tag_moved) earlier_.on_tag_moved();
  if (unchanged) {
    image.manifests = previous->manifests;
  } else if (!manifest) {
    NODEFIT_ASSIGN_OR_RETURN(manifest, content_.ReadManifest(image.digest));
  }

  const auto read_platforms = [&]() -> absl::Status {
    if (!unchanged) {
      NODEFIT_RETURN_IF_ERROR(AddPlatforms(*manifest, 1, image));
    }
    return RunSideBySide(image.manifests.size(), [&](size_t i) {
      PlatformManifest& child = image.manifests[i];
      if (child.digest == image.digest || !child.platform.known()) return absl::OkStatus();
      return FindArtifact(child.digest, child.platform, child.artifact);
    });
  };
  NODEFIT_RETURN_IF_ERROR(RunSideBySide(2, [&](size_t part) {
    return part == 0 ? read_platforms() : FindArtifact(image.digest, Platform(), image.artifact);
  }));
  return image;
}

// `platform` is not known() for the whole image.
absl::Status RepositoryReader::FindArtifact(const std::string& subject, const Platform& platform,
                                            Artifact& artifact) {
  PlatformManifest before;
  if (const Image* previous = earlier_.image; previous != nullptr && !platform.known()) {
    before = {.digest = previous->digest, .artifact = previous->artifact};
  } else if (previous != nullptr) {
    for (const PlatformManifest& each : previous->manifests) {
      if (each.platform == platform && before.digest != subject) before = each;
    }
  }
  NODEFIT_ASSIGN_OR_RETURN(
      artifact, artifacts_.Find(subject, before.digest == subject ? before.artifact : Artifact()));
  // Where all artifacts are broken, the last good one stays in force, even if the tag has moved.
  if (!artifact.exists() && !artifact.problem.empty()) {
    artifact = {before.artifact.digest, before.artifact.spec, artifact.problem};
  }
  return absl::OkStatus();
}

absl::Status RepositoryReader::AddPlatforms(const Manifest& manifest, int depth, Image& image) {
  if (!manifest.content["manifests"].is_list()) {
    Value config;
    if (const Value& descriptor = manifest.content["config"];
        IsImageConfigType(descriptor["mediaType"].text())) {
      // An unreadable config leaves the platform unknown; it must not switch off the spec.
      const absl::StatusOr<std::string> bytes = content_.ReadBlob(descriptor, kMaxManifestBytes);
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
    if (platform.os == "unknown" || !matcher::IsDigest(digest)) continue;  // An attestation.
    if (image.manifests.size() == kMaxPlatforms) {
      return absl::OutOfRangeError(
          absl::StrCat("the index lists more than the limit of ", kMaxPlatforms, " platforms"));
    }
    if (depth == kMaxIndexDepth || (platform.known() && !IsIndexType(child["mediaType"].text()))) {
      image.manifests.push_back({platform, digest});
      continue;
    }
    NODEFIT_ASSIGN_OR_RETURN(const Manifest nested, content_.ReadManifest(digest));
    NODEFIT_RETURN_IF_ERROR(AddPlatforms(nested, depth + 1, image));
  }
  return absl::OkStatus();
}

}  // namespace nodefit::oci
