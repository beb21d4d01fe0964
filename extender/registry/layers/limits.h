#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "extender/registry/layers/memory_pool.h"

namespace nodefit::layers {

inline constexpr size_t kMaxLayers = 256;
inline constexpr size_t kMaxPathBytes = 4096;
inline constexpr size_t kMaxFolderDepth = 256;
// For finding one path. The first is the kernel's own limit.
inline constexpr int kMaxLinksFollowed = 40;
inline constexpr int kMaxPathSteps = 1024;
// Scripts and configuration files that are larger are not read.
inline constexpr uint64_t kMaxTextBytes = uint64_t{1} << 20;
// The history that zstd keeps for one layer, which is containerd's limit too, and for all that are
// read side by side. A layer waits for its turn.
inline constexpr uint64_t kMaxZstdWindowBytes = uint64_t{512} << 20;
inline constexpr uint64_t kAllZstdWindowsBytes = 2 * kMaxZstdWindowBytes;

// What the layers of one image may take together. Past a limit, reading fails with OutOfRange.
struct Limits {
  uint64_t entries = 1'000'000;
  uint64_t name_bytes = uint64_t{128} << 20;
  uint64_t unpacked_bytes = uint64_t{128} << 30;
  uint64_t scratch_bytes = uint64_t{32} << 30;
};

// How much of the limits the layers have used. Thread-safe, as they are read side by side.
struct Budget {
  const Limits limits;
  std::atomic<uint64_t> entries = 0;
  std::atomic<uint64_t> name_bytes = 0;
  std::atomic<uint64_t> unpacked_bytes = 0;
  std::atomic<uint64_t> scratch_bytes = 0;
  MemoryPool zstd_windows{kAllZstdWindowsBytes};
};

}  // namespace nodefit::layers
