#pragma once

// Clocks, rates and delays.

#include <algorithm>

#include "absl/time/time.h"

namespace nodefit {

// A clock that never jumps. Only differences between its readings mean anything.
absl::Time SteadyNow();

// A random duration from half of `duration` to all of it.
absl::Duration Jittered(absl::Duration duration);

// The jittered delay after that many failures in a row, doubling from `first` up to `longest`.
absl::Duration Backoff(int failures, absl::Duration first, absl::Duration longest);

// Thread-compatible.
class TokenBucket {
 public:
  TokenBucket(double per_second, double burst)
      : per_second_(per_second), burst_(burst), tokens_(burst) {}

  double Available(absl::Time now) {
    if (now > last_) {
      Give(std::min(absl::ToDoubleSeconds(now - last_), 1e6) * per_second_);
      last_ = now;
    }
    return tokens_;
  }
  // When there will be a token; `now` if there is one.
  absl::Time NextToken(absl::Time now) {
    return now + absl::Seconds(std::max(0.0, 1 - Available(now)) / per_second_);
  }
  // Takes a token if there is one.
  bool Take(absl::Time now) {
    if (Available(now) < 1) return false;
    --tokens_;
    return true;
  }
  void Give(double tokens) { tokens_ = std::min(burst_, tokens_ + tokens); }

 private:
  double per_second_;
  double burst_;
  double tokens_;
  absl::Time last_ = absl::UnixEpoch();
};

}  // namespace nodefit
