#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "matcher/needs/platform.h"

namespace nodefit::oci {

using matcher::Platform;

// The newest valid compatibility artifact of an image or of one of its platforms.
struct Artifact {
  bool exists() const { return !digest.empty(); }
  bool operator==(const Artifact& other) const = default;

  std::string digest;  // Of its manifest. Empty if there is no valid artifact.
  std::string spec;    // As it was attached.
  // Why a newer artifact was passed over; empty if none was.
  std::string problem;
};

// How messages name the artifact with that digest.
inline std::string ArtifactName(const std::string& digest) {
  return "artifact " + digest.substr(0, sizeof("sha256:") - 1 + 12);
}

struct PlatformManifest {
  bool operator==(const PlatformManifest& other) const = default;

  Platform platform;  // Not known() if the image does not say.
  std::string digest;
  Artifact artifact;
};

// What a registry holds about one image.
struct Image {
  bool HasArtifact() const;
  // InvalidArgument if some artifact was passed over.
  absl::Status FirstProblem() const;
  bool operator==(const Image& other) const = default;

  std::string digest;
  Artifact artifact;
  // An index's children; for a single manifest, that manifest with no artifact of its own.
  std::vector<PlatformManifest> manifests;
};

}  // namespace nodefit::oci
