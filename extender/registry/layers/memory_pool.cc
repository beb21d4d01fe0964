#include "extender/registry/layers/memory_pool.h"

namespace nodefit::layers {

void MemoryPool::Take(uint64_t bytes) {
  const MutexLock lock(mutex_);
  while (free_ < bytes) freed_.wait(mutex_);
  free_ -= bytes;
}

void MemoryPool::GiveBack(uint64_t bytes) {
  const MutexLock lock(mutex_);
  free_ += bytes;
  freed_.notify_all();
}

}  // namespace nodefit::layers
