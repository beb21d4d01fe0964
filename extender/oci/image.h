#pragma once

#include <compare>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::oci {

// Variants are left out, because a Node does not report its own.
struct Platform {
  // Makes the usual aliases one: x86_64 is amd64, aarch64 is arm64.
  static Platform Of(absl::string_view os, absl::string_view architecture);

  bool known() const { return !os.empty() && !architecture.empty(); }
  std::string ToString() const { return os + "/" + architecture; }
  // What such a machine pulls if the image is not built for it: as in containerd, 386 for amd64 and
  // arm for arm64. Otherwise itself.
  Platform Fallback() const;
  auto operator<=>(const Platform& other) const = default;

  std::string os;
  std::string architecture;
};

// A compatibility artifact. Empty if there is none.
struct Artifact {
  bool operator==(const Artifact& other) const = default;

  std::string digest;  // Of its manifest.
  std::string spec;    // As it was attached; it may be invalid.
};

struct PlatformManifest {
  bool operator==(const PlatformManifest& other) const = default;

  Platform platform;  // Not known() if the image does not say.
  std::string digest;
  Artifact artifact;
};

// What a registry holds about one image.
struct Image {
  bool HasArtifact() const;
  // The platform's own artifact if it has one, else the whole image's.
  const Artifact& ArtifactFor(const Platform& platform) const;

  bool operator==(const Image& other) const = default;

  std::string digest;
  Artifact artifact;
  // An index's children; for a single manifest, that manifest with no artifact of its own.
  std::vector<PlatformManifest> manifests;
};

}  // namespace nodefit::oci
