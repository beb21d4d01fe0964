#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "extender/images/analysis/cache.h"
#include "extender/images/analysis/emulator.h"
#include "extender/images/analysis/evidence.h"
#include "extender/images/analysis/evidence_finder.h"
#include "extender/registry/oci/registry_client.h"
#include "matcher/doc/value.h"
#include "matcher/needs/platform.h"
#include "matcher/needs/reference.h"

namespace nodefit::draft {

struct ManifestFindings {
  matcher::Platform platform;
  std::vector<Findings> by_container;  // In the order of the question's containers.
};

struct ImageFindings {
  std::string digest;
  std::vector<ManifestFindings> manifests;  // One platform may have several, as variants.
  bool has_other_platforms = false;         // Than the one that was asked for.
};

// Takes images from their registries to their findings. Layers are downloaded only if the cache
// lacks some command, and then once for all commands. Thread-compatible.
class ImageReader {
 public:
  struct Options {
    std::optional<matcher::Platform> platform;  // Nothing means all.
    std::optional<Emulator> emulator;
    std::string cache_folder;
    Progress progress;  // Calls come from any thread, but one at a time.
  };

  explicit ImageReader(Options options);

  // `containers` are entries of Pods; a null one stands for the image's own command. See
  // oci::RegistryClient and layers::Download() for the errors.
  absl::StatusOr<ImageFindings> Read(const oci::Settings& settings,
                                     const matcher::Reference& reference,
                                     const oci::Keyring& keyring,
                                     const std::vector<doc::Value>& containers);

 private:
  absl::StatusOr<std::vector<Findings>> ReadManifest(oci::Session& session,
                                                     const oci::PlatformManifest& manifest,
                                                     const std::vector<doc::Value>& containers,
                                                     const Progress& progress);

  const Options options_;
  oci::RegistryClient registry_;
  Cache cache_;
};

}  // namespace nodefit::draft
