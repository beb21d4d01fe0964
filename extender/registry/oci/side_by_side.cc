#include "extender/registry/oci/side_by_side.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

namespace nodefit::oci {

absl::Status RunSideBySide(size_t count, absl::FunctionRef<absl::Status(size_t)> task) {
  constexpr size_t kMostAtOnce = 8;
  constexpr int kMostExtraThreads = 128;
  static std::atomic<int> extra_threads = 0;

  std::vector<absl::Status> results(count);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) {
      results[i] = task(i);
      if (!results[i].ok()) next = count;
    }
  };
  std::vector<std::thread> threads;
  while (threads.size() + 1 < std::min(count, kMostAtOnce) && extra_threads < kMostExtraThreads) {
    ++extra_threads;
    threads.emplace_back(work);
  }
  work();
  for (std::thread& thread : threads) {
    thread.join();
    --extra_threads;
  }
  absl::Status first;
  for (const absl::Status& result : results) first.Update(result);
  return first;
}

}  // namespace nodefit::oci
