#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "extender/examiner/layers/layer_cache.h"
#include "extender/registry/oci/access.h"
#include "extender/registry/oci/content_cache.h"
#include "matcher/profile/command.h"
#include "matcher/profile/profile.h"

namespace nodefit::examiner {

struct ReadRequest {
  std::string host;
  std::string digest;  // Of the manifest.
  std::vector<const profile::Command*> commands;
  // Called only if the cache lacks something, since it reads pull secrets.
  std::function<const oci::ImageAccess&()> access;
  oci::LookUpOptions options;  // With `cancelled`.
  oci::ContentCache* fetched;  // What the look-up has fetched already.
  // Is told how many bytes of layers have arrived, and of how many: first with none, and then from
  // several threads. An error ends the reading.
  std::function<absl::Status(uint64_t done, uint64_t total)> on_progress;
};

struct ReadResult {
  absl::Status status;
  // The error is about content that has matched its digest, so no other registry, credential or
  // attempt would do better. Anybody can make another error happen to any digest.
  bool is_image_at_fault = false;
  std::vector<profile::ExaminedCommand> commands;  // If all went well, one for each in the request.
  uint64_t fetched_bytes = 0;
};

// Fetches the layers that `cache` lacks, and has confined children unpack and analyze them.
ReadResult ReadManifest(const ReadRequest& request, LayerCache& cache);

}  // namespace nodefit::examiner
