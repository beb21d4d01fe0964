#pragma once

#include "absl/time/time.h"

namespace nodefit {

// Where a controller gets the time from, so that its test can move it. Thread-safe.
class Clock {
 public:
  static const Clock& Real();

  virtual ~Clock() = default;

  // It never jumps. Only differences between its readings mean anything.
  virtual absl::Time Now() const = 0;
  // For comparing with the times that objects hold.
  virtual absl::Time WallTime() const = 0;
};

}  // namespace nodefit
