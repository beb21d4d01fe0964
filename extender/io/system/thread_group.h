#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "extender/io/system/failure_monitor.h"
#include "matcher/base/mutex.h"

namespace nodefit {

// Threads that come and go with the work. One that merely waited would keep its stack, and up to
// 240 KB of freed memory that malloc() holds for it alone. Thread-safe.
class ThreadGroup {
 public:
  ThreadGroup() = default;
  ThreadGroup(const ThreadGroup&) = delete;
  ThreadGroup& operator=(const ThreadGroup&) = delete;
  ~ThreadGroup() { JoinAll(); }

  // Returns false, and logs why, if the system allows no further thread.
  bool Start(std::function<void()> run);
  // Waits for all that have been started.
  void JoinAll();

 private:
  void Leave();

  FailureMonitor failures_;
  Mutex mutex_;
  std::vector<std::thread> running_ ABSL_GUARDED_BY(mutex_);
  std::thread last_to_leave_ ABSL_GUARDED_BY(mutex_);  // The next one joins it.
};

}  // namespace nodefit
