#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "extender/base/loop.h"
#include "extender/policy/checks.h"
#include "matcher/index/verdicts.h"

namespace nodefit::policy {

// The work that one check may take: in one scheduling call, and over the whole index.
inline constexpr int64_t kStepsPerCall = 4'000'000;
inline constexpr int64_t kStepsPerIndex = 500'000'000;

// Finishes, on a thread of its own, the verdict tables that are too costly to finish within a
// scheduling call. Thread-safe.
class SlowLane {
 public:
  using SnapshotPtr = std::shared_ptr<const matcher::Snapshot>;

  SlowLane();

  // If a finished table for `check` is ready, replaces `table` with it. If `table` is still not
  // complete then, has it finished for a later call.
  // REQUIRES: all snapshots come from one IndexBuilder.
  void Help(const CheckPtr& check, const SnapshotPtr& snapshot, matcher::VerdictTable& table);

  // Rises with each finished table.
  uint64_t generation() const { return generation_; }

 private:
  struct Job {
    std::string key;
    CheckPtr check;
    SnapshotPtr snapshot;
  };

  absl::Duration Step();

  std::mutex mutex_;
  std::deque<Job> jobs_;  // The first is running.
  matcher::VerdictCache finished_;
  std::atomic<uint64_t> generation_ = 0;
  Loop loop_;
};

}  // namespace nodefit::policy
