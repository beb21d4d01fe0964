#include "extender/oci/image.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace nodefit::oci {

Platform Platform::Of(absl::string_view os, absl::string_view architecture) {
  constexpr size_t kLongestName = 32;
  Platform platform{absl::AsciiStrToLower(os.substr(0, kLongestName)),
                    absl::AsciiStrToLower(architecture.substr(0, kLongestName))};
  std::string& name = platform.architecture;
  if (name == "x86_64" || name == "x86-64") name = "amd64";
  if (name == "aarch64") name = "arm64";
  if (name == "i386") name = "386";
  if (name == "armhf" || name == "armel") name = "arm";
  return platform;
}

Platform Platform::Fallback() const {
  if (architecture == "amd64") return {os, "386"};
  if (architecture == "arm64") return {os, "arm"};
  return *this;
}

bool Image::HasArtifact() const {
  return !artifact.digest.empty() ||
         std::any_of(manifests.begin(), manifests.end(),
                     [](const PlatformManifest& each) { return !each.artifact.digest.empty(); });
}

const Artifact& Image::ArtifactFor(const Platform& platform) const {
  for (const PlatformManifest& each : manifests) {
    if (each.platform == platform && !each.artifact.digest.empty()) return each.artifact;
  }
  return artifact;
}

}  // namespace nodefit::oci
