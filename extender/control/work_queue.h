#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "extender/io/metrics/registry.h"
#include "extender/io/system/clock.h"
#include "extender/io/system/inbox.h"
#include "extender/io/system/semaphore.h"
#include "extender/io/system/thread_group.h"
#include "matcher/base/mutex.h"

namespace nodefit::control {

// Runs the work of all controllers. Thread-safe.
//
// A task has a key, such as the Pod that it is about, and belongs to a lane. A lane limits how many
// of its tasks run at once and how fast they start. The last free thread starts another as it
// takes a task, so a lane whose calls hang delays no other.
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
  // Has threads run the tasks from now on.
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
  void AddThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RunUntilSpare();
  // Returns whether enough other threads are free, in which case the caller must end.
  bool Retire();

  metrics::Registry& registry_;
  const Clock& clock_;
  Inbox<Request> inbox_;
  Semaphore wake_;
  std::atomic<bool> stopping_ = false;

  Mutex mutex_;  // Guards what is in the lanes too.
  std::vector<std::unique_ptr<Lane>> lanes_ ABSL_GUARDED_BY(mutex_);
  bool started_ ABSL_GUARDED_BY(mutex_) = false;
  int free_threads_ ABSL_GUARDED_BY(mutex_) = 0;  // Those that are not running a task.
  ThreadGroup threads_;
};

}  // namespace nodefit::control
