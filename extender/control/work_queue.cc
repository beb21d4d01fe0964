#include "extender/control/work_queue.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "extender/io/system/pacing.h"

namespace nodefit::control {

class WorkQueue::Lane {
 public:
  Lane(const LaneOptions& options, metrics::Gauge& length)
      : options_(options), rate_(options.per_second, options.concurrency), length_(length) {}

  void Put(Request request) {
    Entry& entry = entries_[request.key];
    entry.task = std::move(request.task);
    MoveUp(request.key, entry, request.due);
    length_.Set(static_cast<double>(entries_.size()));
  }

  std::optional<Request> Take(absl::Time now, absl::Time& wake_at) {
    if (by_due_.empty() || running_ == options_.concurrency) return std::nullopt;
    const absl::Time start = std::max(by_due_.begin()->first, rate_.NextToken(now));
    if (start > now || !rate_.Take(now)) {
      wake_at = std::min(wake_at, start);
      return std::nullopt;
    }
    std::string key = std::move(by_due_.extract(by_due_.begin()).value().second);
    Entry& entry = entries_[key];
    ++running_;
    entry.running = true;
    entry.due = absl::InfiniteFuture();
    return Request{this, std::move(key), std::exchange(entry.task, nullptr)};
  }

  // `ran.due` is when it asked to run again.
  void Finish(Request ran) {
    Entry& entry = entries_[ran.key];
    --running_;
    entry.running = false;
    if (entry.task == nullptr) entry.task = std::move(ran.task);
    MoveUp(ran.key, entry, ran.due);
    if (entry.due == absl::InfiniteFuture()) entries_.erase(ran.key);
    length_.Set(static_cast<double>(entries_.size()));
  }

 private:
  struct Entry {
    Task task;  // While it runs, the one that was added meanwhile, if any.
    absl::Time due = absl::InfiniteFuture();
    bool running = false;
  };

  void MoveUp(const std::string& key, Entry& entry, absl::Time due) {
    by_due_.erase({entry.due, key});
    entry.due = std::min(entry.due, due);
    if (!entry.running && entry.due != absl::InfiniteFuture()) by_due_.emplace(entry.due, key);
  }

  const LaneOptions options_;
  TokenBucket rate_;
  metrics::Gauge& length_;
  absl::flat_hash_map<std::string, Entry> entries_;
  std::set<std::pair<absl::Time, std::string>> by_due_;  // Those that are not running.
  int running_ = 0;
};

WorkQueue::WorkQueue(metrics::Registry& registry, const Clock& clock)
    : registry_(registry), clock_(clock) {}

WorkQueue::~WorkQueue() { Stop(); }

WorkQueue::Lane& WorkQueue::AddLane(const LaneOptions& options) {
  metrics::Gauge& length =
      registry_.gauge({"nodefit_work_queue_tasks", "The controllers' waiting and running tasks."},
                      {{"lane", options.name}});
  const MutexLock lock(mutex_);
  return *lanes_.emplace_back(std::make_unique<Lane>(options, length));
}

void WorkQueue::Start() {
  const MutexLock lock(mutex_);
  started_ = true;
  AddThread();
}

void WorkQueue::AddThread() {
  if (!started_) return;
  const bool has_started = threads_.Start([this] {
    RunUntilSpare();
    // Another thread must learn when the next task is due, or that it is to stop too.
    wake_.Signal();
  });
  if (has_started) ++free_threads_;
}

void WorkQueue::RunUntilSpare() {
  constexpr absl::Duration kLongestIdle = absl::Seconds(2);
  for (absl::Time idle_since = SteadyNow(); !stopping_;) {
    const std::optional<absl::Time> next = RunOne();
    if (!next) {
      idle_since = SteadyNow();
    } else if (SteadyNow() - idle_since >= kLongestIdle && Retire()) {
      return;
    } else {
      wake_.WaitFor(std::min(*next - clock_.Now(), kLongestIdle));
    }
  }
}

bool WorkQueue::Retire() {
  constexpr int kKept = 2;  // With only one, every task would start a thread.
  const MutexLock lock(mutex_);
  if (free_threads_ <= kKept) return false;
  --free_threads_;
  return true;
}

void WorkQueue::Add(Lane& lane, std::string key, Task task, absl::Duration delay) {
  if (stopping_) return;
  inbox_.Post({&lane, std::move(key), std::move(task), clock_.Now() + delay});
  wake_.Signal();
}

void WorkQueue::Stop() {
  stopping_ = true;
  {
    const MutexLock lock(mutex_);
    started_ = false;
  }
  wake_.Signal();
  threads_.JoinAll();
}

std::optional<WorkQueue::Request> WorkQueue::Take(absl::Time& wake_at) {
  const MutexLock lock(mutex_);
  for (Request& request : inbox_.TakeAll()) {
    Lane& lane = *request.lane;
    lane.Put(std::move(request));
  }
  const absl::Time now = clock_.Now();
  for (const std::unique_ptr<Lane>& lane : lanes_) {
    std::optional<Request> request = lane->Take(now, wake_at);
    if (!request) continue;
    if (--free_threads_ == 0) AddThread();
    return request;
  }
  return std::nullopt;
}

std::optional<absl::Time> WorkQueue::RunOne() {
  absl::Time wake_at = absl::InfiniteFuture();
  std::optional<Request> request = Take(wake_at);
  if (!request) return wake_at;
  // This thread may have been the only one that knew when the next task is due.
  wake_.Signal();
  const absl::Duration rest = request->task();
  request->due = clock_.Now() + rest;
  Lane& lane = *request->lane;
  const MutexLock lock(mutex_);
  lane.Finish(*std::move(request));
  ++free_threads_;
  return std::nullopt;
}

}  // namespace nodefit::control
