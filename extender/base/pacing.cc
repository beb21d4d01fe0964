#include "extender/base/pacing.h"

#include <chrono>

#include "absl/random/random.h"

namespace nodefit {

absl::Time SteadyNow() {
  return absl::UnixEpoch() + absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

absl::Duration Jittered(absl::Duration duration) {
  thread_local absl::InsecureBitGen random;
  return duration * absl::Uniform(random, 0.5, 1.0);
}

absl::Duration Backoff(int failures, absl::Duration first, absl::Duration longest) {
  return Jittered(std::min(longest, first * (int64_t{1} << std::clamp(failures - 1, 0, 30))));
}

}  // namespace nodefit
