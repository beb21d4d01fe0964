#pragma once

#include <atomic>
#include <cstdint>

#include "extender/io/system/clock.h"

namespace nodefit::test {

// It stands still until it is moved.
class FakeClock : public Clock {
 public:
  absl::Time Now() const override { return absl::FromUnixNanos(nanos_); }
  absl::Time WallTime() const override { return Now() + absl::Seconds(1'800'000'000); }

  void Advance(absl::Duration by) {
    nanos_ += absl::ToInt64Nanoseconds(absl::Ceil(by, absl::Nanoseconds(1)));
  }

 private:
  std::atomic<int64_t> nanos_ = 1'000'000'000'000;
};

}  // namespace nodefit::test
