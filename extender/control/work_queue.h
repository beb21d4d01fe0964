#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "extender/io/metrics/registry.h"
#include "extender/io/system/clock.h"
#include "extender/io/system/inbox.h"
#include "extender/io/system/semaphore.h"
#include "matcher/base/mutex.h"

namespace nodefit::control {

// Runs the work of all controllers. Thread-safe.
//
// A task has a key, such as the Pod that it is about, and belongs to a lane. A lane limits how many
// of its tasks run at once and how fast they start. There are enough threads for all lanes to be
// full together, so a lane whose calls hang delays no other.
class WorkQueue {
 public:
  // Returns how long to wait before it runs again, or kDone.
  using Task = std::function<absl::Duration()>;
  static constexpr absl::Duration kDone = absl::InfiniteDuration();

  struct LaneOptions {
    const char* name;  // For the metric of its length.
    int concurrency = 1;
    double per_second = 1e9;
  };

  class Lane;

  WorkQueue(metrics::Registry& registry, const Clock& clock);
  ~WorkQueue();

  // The lane lives as long as the queue. REQUIRES: the queue has not been started.
  Lane& AddLane(const LaneOptions& options);
  // Starts the threads that run the tasks.
  void Start();
  // Runs one task that is due. If there is none, returns when there may be. A test calls this in
  // place of Start().
  std::optional<absl::Time> RunOne();

  const Clock& clock() const { return clock_; }

  // Has `task` run after `delay`. Takes no lock, so a scheduling call may use it.
  //
  // Tasks of one lane and key never run at once. If such a task is waiting, this one replaces it
  // and runs at the earlier of the two times. If it is running, this one runs after it.
  void Add(Lane& lane, std::string key, Task task, absl::Duration delay = absl::ZeroDuration());

  // Drops the waiting tasks, and waits for the running ones. Call it before anything that a task
  // uses is destroyed.
  void Stop();
  // For a task to abandon long calls by.
  const std::atomic<bool>& stopping() const { return stopping_; }

 private:
  struct Request {
    Lane* lane;
    std::string key;
    Task task;
    absl::Time due;
  };

  // A task that may start now. If there is none, lowers `wake_at` to when there may be.
  std::optional<Request> Take(absl::Time& wake_at);

  metrics::Registry& registry_;
  const Clock& clock_;
  Inbox<Request> inbox_;
  Semaphore wake_;
  std::atomic<bool> stopping_ = false;

  Mutex mutex_;  // Guards what is in the lanes too.
  std::vector<std::unique_ptr<Lane>> lanes_ ABSL_GUARDED_BY(mutex_);
  int concurrency_ ABSL_GUARDED_BY(mutex_) = 0;  // Of all lanes together.
  std::vector<std::thread> threads_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::control
