#include "extender/policy/slow_lane.h"

#include <algorithm>
#include <utility>

#include "extender/metrics/limits.h"

namespace nodefit::policy {

SlowLane::SlowLane(metrics::Registry& registry)
    : turned_away_(metrics::LimitsReached(registry, "costly_specs")) {
  loop_.Start([this] { return Step(); });
}

bool SlowLane::Holds(const std::string& key) const {
  return std::any_of(jobs_.begin(), jobs_.end(), [&](const Job& job) { return job.key == key; });
}

void SlowLane::Submit(const matcher::CheckPtr& check, const SnapshotPtr& snapshot) {
  std::string key = check->Key();
  const MutexLock lock(mutex_);
  if (Holds(key)) return;
  if (jobs_.size() == kMaxJobs) return turned_away_.Increment();
  jobs_.push_back({std::move(key), check, snapshot});
  loop_.Nudge();
}

bool SlowLane::Collect(const matcher::Check& check, const matcher::Snapshot& snapshot,
                       matcher::VerdictTable& table) {
  const std::string key = check.Key();
  const MutexLock lock(mutex_);
  if (Holds(key)) return true;
  const matcher::VerdictTable* finished = finished_.Find(key);
  if (finished != nullptr && finished->version() <= snapshot.version()) table = *finished;
  return false;
}

absl::Duration SlowLane::Step() {
  Job job;
  matcher::VerdictTable table;
  {
    const MutexLock lock(mutex_);
    if (jobs_.empty()) return absl::InfiniteDuration();
    job = jobs_.front();
    if (const matcher::VerdictTable* earlier = finished_.Find(job.key)) table = *earlier;
  }
  if (table.version() < job.snapshot->version()) {
    table.Update(*job.check, *job.snapshot, kStepsPerIndex,
                 matcher::VerdictTable::PastBudget::kGiveUp);
  }
  const MutexLock lock(mutex_);
  *finished_.Get(job.key) = std::move(table);
  jobs_.pop_front();
  ++generation_;
  return absl::ZeroDuration();
}

}  // namespace nodefit::policy
