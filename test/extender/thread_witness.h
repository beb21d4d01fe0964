#pragma once

#include <atomic>

namespace nodefit::test {

// Has the calling thread add one to `ended` as it ends, however often it calls this.
inline void CountEndOfThisThread(std::atomic<int>& ended) {
  struct Witness {
    ~Witness() { ++*count; }
    std::atomic<int>* count;
  };
  [[maybe_unused]] const thread_local Witness witness{&ended};
}

}  // namespace nodefit::test
