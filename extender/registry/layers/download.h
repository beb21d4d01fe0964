#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "extender/registry/layers/file_tree.h"
#include "extender/registry/layers/layer.h"
#include "extender/registry/oci/content_reader.h"
#include "matcher/doc/value.h"

namespace nodefit::layers {

// Is told how many compressed bytes have arrived, and of how many. Calls come from any thread.
using DownloadProgress = std::function<void(uint64_t done, uint64_t total)>;

// Streams the layers that `manifest` lists, side by side and each once. Returns their files only if
// every layer has matched its digest. An error names the layer.
absl::StatusOr<FileTree> Download(const oci::ContentReader& registry, const doc::Value& manifest,
                                  Keep keep, const DownloadProgress& progress);

}  // namespace nodefit::layers
