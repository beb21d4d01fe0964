#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "matcher/base/mutex.h"

namespace nodefit {

// Tells the failures that are worth a line in the log from those that only repeat the last.
// Thread-safe.
class FailureMonitor {
 public:
  // Messages that name an object differ from call to call, although the trouble is the same.
  enum class Compare : uint8_t { kCode, kMessage };

  explicit FailureMonitor(Compare compare = Compare::kCode) : compare_(compare) {}

  // Takes each result, good or bad. A cancelled call is no result.
  bool IsNewFailure(const absl::Status& result) {
    if (absl::IsCancelled(result)) return false;
    const MutexLock lock(mutex_);
    const absl::Status last = std::exchange(last_, result);
    return !result.ok() &&
           (compare_ == Compare::kCode ? last.code() != result.code() : last != result);
  }

  void Reset() { IsNewFailure(absl::OkStatus()); }

  bool failing() const {
    const MutexLock lock(mutex_);
    return !last_.ok();
  }

 private:
  const Compare compare_;
  mutable Mutex mutex_;
  absl::Status last_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit
