#include "extender/io/system/pacing.h"

#include <algorithm>
#include <chrono>
#include <random>

namespace nodefit {

absl::Time SteadyNow() {
  return absl::UnixEpoch() + absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

absl::Duration Jittered(absl::Duration duration) {
  // Abseil's generators seed themselves under a lock that TSan cannot see in Debian's build.
  thread_local std::minstd_rand random(std::random_device{}());
  return duration * std::uniform_real_distribution(0.5, 1.0)(random);
}

absl::Duration Backoff(int failures, absl::Duration first, absl::Duration longest) {
  return Jittered(std::min(longest, first * (int64_t{1} << std::clamp(failures - 1, 0, 30))));
}

}  // namespace nodefit
