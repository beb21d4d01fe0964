#include "extender/policy/slow_lane.h"

#include <algorithm>

namespace nodefit::policy {

SlowLane::SlowLane() {
  loop_.Start([this] { return Step(); });
}

void SlowLane::Help(const CheckPtr& check, const SnapshotPtr& snapshot,
                    matcher::VerdictTable& table) {
  constexpr size_t kMaxJobs = 64;
  std::string key = check->Key();
  std::unique_lock lock(mutex_);
  if (std::any_of(jobs_.begin(), jobs_.end(), [&](const Job& job) { return job.key == key; }))
    return;
  const std::shared_ptr<matcher::VerdictTable> finished = finished_.Get(key);
  if (finished->version() != 0 && finished->version() <= snapshot->version()) {
    table = *finished;
    lock.unlock();
    table.Update(*check, *snapshot, kStepsPerCall);
    if (table.complete()) return;
    lock.lock();
  }
  if (jobs_.size() < kMaxJobs) jobs_.push_back({std::move(key), check, snapshot});
  loop_.Nudge();
}

absl::Duration SlowLane::Step() {
  std::unique_lock lock(mutex_);
  if (jobs_.empty()) return absl::InfiniteDuration();
  const Job job = jobs_.front();
  matcher::VerdictTable table = *finished_.Get(job.key);
  lock.unlock();
  if (table.version() < job.snapshot->version()) {
    table.Update(*job.check, *job.snapshot, kStepsPerIndex,
                 matcher::VerdictTable::PastBudget::kGiveUp);
  }
  lock.lock();
  *finished_.Get(job.key) = std::move(table);
  jobs_.pop_front();
  ++generation_;
  return absl::ZeroDuration();
}

}  // namespace nodefit::policy
