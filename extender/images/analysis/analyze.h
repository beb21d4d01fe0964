#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/images/analysis/cache.h"
#include "extender/images/analysis/emulator.h"
#include "extender/images/analysis/evidence_finder.h"
#include "extender/registry/oci/access.h"
#include "matcher/doc/value.h"
#include "matcher/needs/platform.h"
#include "matcher/profile/evidence.h"

namespace nodefit::analysis {

struct Request {
  std::optional<matcher::Platform> platform;  // Nothing means all.
  // The commands, as entries of a Pod's `containers`. A null one stands for the image's own.
  std::vector<doc::Value> containers;
  bool checks_architecture = true;     // See EvidenceFinder.
  const Emulator* emulator = nullptr;  // Without one, none of the image's code is run.
  // Noticed within a second while waiting, and otherwise between one file and the next.
  const std::atomic<bool>* cancelled = nullptr;

  // Either may be empty. Several threads may call the first at once.
  std::function<void(const matcher::Platform&, uint64_t done, uint64_t total)> on_bytes;
  std::function<void(const matcher::Platform&, Activity, const std::string& path)> on_file;
};

struct ManifestFindings {
  matcher::Platform platform;
  std::string digest;
  std::vector<Findings> by_container;  // In the order of the request's containers.
};

struct ImageFindings {
  std::string digest;
  std::vector<ManifestFindings> manifests;  // One platform may have several, as variants.
  bool has_other_platforms = false;         // Than the one that was asked for.
};

// What an image's programs need of a node. Layers are downloaded only if `cache` lacks some
// command, and then once for all commands. See oci::RegistryClient and layers::Download() for the
// errors. Thread-safe.
absl::StatusOr<ImageFindings> Analyze(const oci::ImageAccess& image, const Request& request,
                                      Cache& cache);

}  // namespace nodefit::analysis
