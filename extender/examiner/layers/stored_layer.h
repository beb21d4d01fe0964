#pragma once

#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "extender/registry/layers/layer.h"

// What was read of a layer, as one file: the kept contents, then the entries, then where those
// start. Only confined children read or write one.
namespace nodefit::examiner {

inline constexpr int kStoredLayerFormat = 1;

// Appends the entries to the layer's scratch file.
absl::Status StoreLayer(const layers::Layer& layer);

// `file` may be hostile. The entries count against `budget`.
absl::StatusOr<layers::Layer> LoadLayer(std::unique_ptr<layers::ScratchFile> file,
                                        layers::Budget& budget);

}  // namespace nodefit::examiner
