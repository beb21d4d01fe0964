#pragma once

#include <condition_variable>
#include <cstdint>

#include "matcher/base/mutex.h"

namespace nodefit::layers {

// Bytes of memory that threads take turns to use. It only counts them. Thread-safe.
class MemoryPool {
 public:
  explicit MemoryPool(uint64_t bytes) : free_(bytes) {}

  // Waits until `bytes` are free.
  // REQUIRES: the caller holds none, and the pool has that many in all.
  void Take(uint64_t bytes);
  void GiveBack(uint64_t bytes);

 private:
  Mutex mutex_;
  std::condition_variable_any freed_;
  uint64_t free_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::layers
