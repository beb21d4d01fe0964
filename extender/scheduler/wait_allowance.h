#pragma once

#include <algorithm>

#include "absl/time/time.h"
#include "extender/io/system/pacing.h"
#include "matcher/base/mutex.h"

namespace nodefit::scheduler {

// Scheduling is serial, so while a call waits for a look-up no other Pod is placed. This keeps
// such waits within a tenth of the time, after a first `burst`. Thread-safe.
class WaitAllowance {
 public:
  WaitAllowance(absl::Duration longest, absl::Duration burst)
      : longest_(longest), seconds_(0.1, absl::ToDoubleSeconds(burst)) {}

  // How long a call may wait now; zero if too little is left to be of use.
  absl::Duration Grant(absl::Time now) {
    constexpr absl::Duration kShortestWait = absl::Milliseconds(100);
    const MutexLock lock(mutex_);
    const absl::Duration left = absl::Seconds(seconds_.Available(now));
    return left < kShortestWait ? absl::ZeroDuration() : std::min(left, longest_);
  }

  void Charge(absl::Duration waited) {
    const MutexLock lock(mutex_);
    seconds_.Give(-absl::ToDoubleSeconds(std::min(waited, longest_)));
  }

 private:
  const absl::Duration longest_;
  Mutex mutex_;
  TokenBucket seconds_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::scheduler
