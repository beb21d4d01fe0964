#include "extender/io/system/thread_group.h"

#include <algorithm>
#include <utility>

namespace nodefit {

void ThreadGroup::Start(std::function<void()> run) {
  const MutexLock lock(mutex_);
  running_.emplace_back([this, run = std::move(run)] {
    run();
    Leave();
  });
}

void ThreadGroup::Leave() {
  std::thread earlier;
  {
    const MutexLock lock(mutex_);
    const auto own = std::ranges::find(running_, std::this_thread::get_id(), &std::thread::get_id);
    if (own == running_.end()) return;  // JoinAll() has taken it.
    earlier = std::exchange(last_to_leave_, std::move(*own));
    running_.erase(own);
  }
  if (earlier.joinable()) earlier.join();
}

void ThreadGroup::JoinAll() {
  std::vector<std::thread> threads;
  {
    const MutexLock lock(mutex_);
    threads.swap(running_);
    if (last_to_leave_.joinable()) threads.push_back(std::move(last_to_leave_));
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace nodefit
