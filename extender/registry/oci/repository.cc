#include "extender/registry/oci/repository.h"

#include <algorithm>
#include <map>

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "extender/registry/oci/side_by_side.h"
#include "extender/registry/oci/trouble.h"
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

// The result keeps the whole of `config` alive, and so in its ConfigTable.
matcher::ImageConfigPtr EvidenceOf(const ReadConfigPtr& config) {
  return {config, &config->evidence};
}

// Of the entries for one platform, a node pulls the one that ranks lowest: amd64 rather than
// amd64/v3, so the latter's spec must not be held against it.
std::pair<bool, std::string> RankOfEntry(const Value& entry) {
  const std::string variant = matcher::VariantOf(entry["platform"]);
  const Platform platform = Platform::OfImage(entry["platform"]);
  if (matcher::IsUsualVariant(platform, variant)) return {false, ""};
  // Only for amd64 is it known that a lower variant runs on more machines.
  return {true, platform.architecture == "amd64" ? variant : ""};
}

}  // namespace

absl::StatusOr<Image> RepositoryReader::Read(const matcher::Reference& reference,
                                             matcher::PlatformSet configs_for) {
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
  const bool knows_platforms = unchanged && !previous->lacks_details;
  if (knows_platforms) {
    image.manifests = previous->manifests;
  } else if (!manifest) {
    NODEFIT_ASSIGN_OR_RETURN(manifest, content_.ReadManifest(image.digest));
  }

  const auto read_platforms = [&]() -> absl::Status {
    if (!knows_platforms) {
      NODEFIT_RETURN_IF_ERROR(AddPlatforms(*manifest, 1, image));
    }
    std::vector<PlatformManifest*> lacking_config;
    for (PlatformManifest& child : image.manifests) {
      if (child.config == nullptr && child.platform.os == "linux" &&
          configs_for.Contains(child.platform)) {
        lacking_config.push_back(&child);
      }
    }
    // The configs come last, so that a host of blobs that hangs costs no artifact its turn.
    const size_t children = image.manifests.size();
    std::vector<absl::Status> config_failures(lacking_config.size());
    NODEFIT_RETURN_IF_ERROR(RunSideBySide(children + lacking_config.size(), [&](size_t i) {
      if (i >= children) {
        config_failures[i - children] = AddConfig(*lacking_config[i - children]);
        return absl::OkStatus();
      }
      PlatformManifest& child = image.manifests[i];
      if (child.digest == image.digest || !child.platform.known()) return absl::OkStatus();
      return FindArtifact(child.digest, child.platform, child.artifact);
    }));
    for (const absl::Status& failure : config_failures) {
      if (MayPass(failure) || absl::IsUnauthenticated(failure))
        image.config_failure.Update(failure);
    }
    return absl::OkStatus();
  };
  NODEFIT_RETURN_IF_ERROR(RunSideBySide(2, [&](size_t part) {
    return part == 0 ? FindArtifact(image.digest, Platform(), image.artifact) : read_platforms();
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
      if ((each.platform == platform || each.digest == subject) && before.digest != subject)
        before = each;
    }
  }
  NODEFIT_ASSIGN_OR_RETURN(
      artifact, artifacts_.Find(subject, before.digest == subject ? before.artifact : Artifact()));
  // Where all artifacts are broken, the last good one stays in force, even if the tag has moved.
  if (!artifact.exists() && !artifact.problem.empty()) {
    artifact = {before.artifact.digest, before.artifact.spec, artifact.problem,
                before.artifact.created};
  }
  return absl::OkStatus();
}

// Null if the manifest has no config that can ever be read, which must not switch off its spec.
absl::StatusOr<Value> RepositoryReader::FetchConfig(const Manifest& manifest) {
  const Value& descriptor = manifest.content["config"];
  if (!IsImageConfigType(descriptor["mediaType"].text())) return Value();
  const absl::StatusOr<std::string> bytes = content_.ReadBlob(descriptor, kMaxManifestBytes);
  if (absl::IsOutOfRange(bytes.status())) return Value();
  NODEFIT_RETURN_IF_ERROR(bytes.status());
  return ParseManifest(*bytes).value_or(Value());
}

// `digest` is that of a manifest, which is fetched unless `manifest` is given.
absl::StatusOr<ReadConfigPtr> RepositoryReader::ConfigOf(const std::string& digest,
                                                         const Manifest* manifest) {
  const std::string address = content_.session().UrlOf("manifests/" + digest);
  if (ReadConfigPtr known = configs_.Find(address)) return known;
  Manifest fetched;
  if (manifest == nullptr) {
    NODEFIT_ASSIGN_OR_RETURN(fetched, content_.ReadManifest(digest));
  }
  NODEFIT_ASSIGN_OR_RETURN(const Value config,
                           FetchConfig(manifest != nullptr ? *manifest : fetched));
  ReadConfig read{Platform::OfImage(config), matcher::VariantOf(config),
                  matcher::ImageConfig::From(config)};
  return configs_.Keep(address, std::make_shared<const ReadConfig>(std::move(read)));
}

absl::Status RepositoryReader::AddConfig(PlatformManifest& child) {
  const absl::StatusOr<ReadConfigPtr> config = ConfigOf(child.digest, nullptr);
  if (config.ok()) child.config = EvidenceOf(*config);
  child.config_problem = std::string(config.status().message());
  return config.status();
}

absl::Status RepositoryReader::AddPlatforms(const Manifest& manifest, int depth, Image& image) {
  if (!manifest.content["manifests"].is_list()) {
    // Without an index, only the config tells the platform.
    const absl::StatusOr<ReadConfigPtr> read = ConfigOf(manifest.digest, &manifest);
    if (absl::IsNotFound(read.status())) {
      image.manifests.push_back({.digest = manifest.digest});
      return absl::OkStatus();
    }
    NODEFIT_ASSIGN_OR_RETURN(const ReadConfigPtr config, read);
    image.manifests.push_back({.platform = config->platform,
                               .digest = manifest.digest,
                               .variant = config->variant,
                               .config = EvidenceOf(config)});
    return absl::OkStatus();
  }
  std::map<Platform, std::pair<bool, std::string>> best_rank;
  for (const Value& child : manifest.content["manifests"].items()) {
    const auto rank = RankOfEntry(child);
    auto& best = best_rank.emplace(Platform::OfImage(child["platform"]), rank).first->second;
    best = std::min(best, rank);
  }
  for (const Value& child : manifest.content["manifests"].items()) {
    const std::string& digest = child["digest"].text();
    const Platform platform = Platform::OfImage(child["platform"]);
    if (RankOfEntry(child) != best_rank[platform]) continue;
    if (platform.os == "unknown" || !matcher::IsDigest(digest)) continue;  // An attestation.
    if (image.manifests.size() == kMaxPlatforms) {
      return absl::OutOfRangeError(
          absl::StrCat("the index lists more than the limit of ", kMaxPlatforms, " platforms"));
    }
    if (depth == kMaxIndexDepth || (platform.known() && !IsIndexType(child["mediaType"].text()))) {
      image.manifests.push_back({.platform = platform,
                                 .digest = digest,
                                 .variant = matcher::VariantOf(child["platform"])});
      continue;
    }
    NODEFIT_ASSIGN_OR_RETURN(const Manifest nested, content_.ReadManifest(digest));
    NODEFIT_RETURN_IF_ERROR(AddPlatforms(nested, depth + 1, image));
  }
  return absl::OkStatus();
}

}  // namespace nodefit::oci
