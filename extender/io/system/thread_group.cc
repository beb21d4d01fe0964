#include "extender/io/system/thread_group.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "extender/io/system/log.h"

namespace nodefit {

bool ThreadGroup::Start(std::function<void()> run) {
  const MutexLock lock(mutex_);
  absl::Status status;
  try {
    running_.emplace_back([this, run = std::move(run)] {
      run();
      Leave();
    });
  } catch (const std::system_error& error) {
    status = absl::ResourceExhaustedError(error.what());
  }
  if (failures_.IsNewFailure(status))
    Log(LogLevel::kWarning, "cannot start a thread", {{"error", status.message()}});
  return status.ok();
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
