#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "extender/io/metrics/registry.h"
#include "extender/io/system/fair_queue.h"
#include "extender/io/system/loop.h"
#include "extender/io/system/signal.h"
#include "matcher/base/mutex.h"
#include "matcher/index/verdict_cache.h"
#include "matcher/index/verdicts.h"

namespace nodefit::decision {

// The work that all needs of a Pod may take in one scheduling call.
inline constexpr int64_t kStepsPerCall = 4'000'000;
// The work that one need may take over the whole index.
inline constexpr int64_t kStepsPerIndex = 500'000'000;
// How many of one Pod's needs are in the slow lane at a time, so that it cannot fill the lane.
inline constexpr int kSlowJobsPerCall = 4;

// Finishes, on a thread of its own, the verdict tables that are too costly to finish within a
// scheduling call. Thread-safe. All snapshots must come from one IndexBuilder.
class SlowLane {
 public:
  static constexpr size_t kMaxJobs = 64;
  static constexpr size_t kMaxJobsPerNamespace = 16;
  using SnapshotPtr = std::shared_ptr<const matcher::Snapshot>;

  explicit SlowLane(metrics::Registry& registry);

  // Namespaces take turns. Does nothing if the check is in the lane already, or a limit is reached.
  void Submit(const std::string& ns, const matcher::CheckPtr& check, const SnapshotPtr& snapshot);

  // Returns true if the check is still in the lane. Otherwise, if it was finished here for
  // `snapshot` or an earlier one, replaces `table` with the result.
  bool Collect(const matcher::Check& check, const matcher::Snapshot& snapshot,
               matcher::VerdictTable& table);

  // Rises with each finished table.
  uint64_t generation() const { return generation_; }
  Signal& changed() { return changed_; }

 private:
  struct Job {
    std::string key;
    matcher::CheckPtr check;
    SnapshotPtr snapshot;
  };

  absl::Duration Step();

  metrics::Counter& turned_away_;
  Mutex mutex_;
  FairQueue<std::string, Job> waiting_ ABSL_GUARDED_BY(mutex_);
  // The namespace of each job that waits or runs, by its key.
  std::map<std::string, std::string> namespaces_ ABSL_GUARDED_BY(mutex_);
  matcher::VerdictCache finished_ ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> generation_ = 0;
  Signal changed_;
  Loop loop_;
};

}  // namespace nodefit::decision
