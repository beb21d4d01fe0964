#include "extender/registry/oci/image.h"

#include <algorithm>

namespace nodefit::oci {

bool PlatformManifest::operator==(const PlatformManifest& other) const {
  const bool same_config =
      config == other.config ||
      (config != nullptr && other.config != nullptr && *config == *other.config);
  return same_config && platform == other.platform && digest == other.digest &&
         artifact == other.artifact && variant == other.variant &&
         config_problem == other.config_problem;
}

bool Image::HasArtifact() const {
  return artifact.exists() ||
         std::any_of(manifests.begin(), manifests.end(),
                     [](const PlatformManifest& each) { return each.artifact.exists(); });
}

absl::Status Image::FirstProblem() const {
  if (!artifact.problem.empty()) return absl::InvalidArgumentError(artifact.problem);
  for (const PlatformManifest& each : manifests) {
    if (!each.artifact.problem.empty()) return absl::InvalidArgumentError(each.artifact.problem);
  }
  return absl::OkStatus();
}

}  // namespace nodefit::oci
