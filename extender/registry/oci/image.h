#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "matcher/needs/image_config.h"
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
  std::string created;  // As its annotation gives the time; may be empty.
};

// How messages name the artifact with that digest.
inline std::string ArtifactName(const std::string& digest) {
  return "artifact " + digest.substr(0, sizeof("sha256:") - 1 + 12);
}

struct PlatformManifest {
  // Compares the configs by their contents.
  bool operator==(const PlatformManifest& other) const;

  Platform platform;  // Not known() if the image does not say.
  std::string digest;
  Artifact artifact;
  std::string variant;
  // Null until it is read. A config that is missing or malformed is an empty one.
  matcher::ImageConfigPtr config;
  std::string config_problem;  // Why the latest attempt to read it failed.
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
  // It comes from a cache file of format 1, which has no variants, Windows builds or dates.
  bool lacks_details = false;
  // Why a wanted config is missing, unless the fault is the config's own.
  absl::Status config_failure;
  // A mirror has no artifact, and a later host, which may have one, answered this 5xx.
  absl::Status origin_failure;
};

}  // namespace nodefit::oci
