#include "extender/decision/verdicts/slow_lane.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "extender/io/metrics/limits.h"

namespace nodefit::decision {

SlowLane::SlowLane(metrics::Registry& registry)
    : turned_away_(metrics::LimitsReached(registry, "costly_specs")) {
  loop_.Start([this] { return Step(); });
}

void SlowLane::Submit(const std::string& ns, const matcher::CheckPtr& check,
                      const SnapshotPtr& snapshot) {
  std::string key = check->Key();
  const MutexLock lock(mutex_);
  if (namespaces_.contains(key)) return;
  const size_t own = std::count_if(namespaces_.begin(), namespaces_.end(),
                                   [&](const auto& each) { return each.second == ns; });
  if (namespaces_.size() == kMaxJobs || own == kMaxJobsPerNamespace)
    return turned_away_.Increment();
  namespaces_[key] = ns;
  waiting_.Push(ns, {std::move(key), check, snapshot});
  loop_.Nudge();
}

bool SlowLane::Collect(const matcher::Check& check, const matcher::Snapshot& snapshot,
                       matcher::VerdictTable& table) {
  const std::string key = check.Key();
  const MutexLock lock(mutex_);
  if (namespaces_.contains(key)) return true;
  const matcher::VerdictTable* finished = finished_.Find(key);
  if (finished != nullptr && finished->version() <= snapshot.version()) table = *finished;
  return false;
}

absl::Duration SlowLane::Step() {
  Job job;
  matcher::VerdictTable table;
  {
    const MutexLock lock(mutex_);
    std::optional<Job> next = waiting_.Pop();
    if (!next) return absl::InfiniteDuration();
    job = *std::move(next);
    if (const matcher::VerdictTable* earlier = finished_.Find(job.key)) table = *earlier;
  }
  if (table.version() < job.snapshot->version()) {
    table.Update(*job.check, *job.snapshot, kStepsPerIndex,
                 matcher::VerdictTable::PastBudget::kGiveUp);
  }
  const MutexLock lock(mutex_);
  *finished_.Get(job.key) = std::move(table);
  namespaces_.erase(job.key);
  ++generation_;
  changed_.Send();
  return absl::ZeroDuration();
}

}  // namespace nodefit::decision
