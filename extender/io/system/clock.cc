#include "extender/io/system/clock.h"

#include "absl/time/clock.h"
#include "extender/io/system/pacing.h"

namespace nodefit {

const Clock& Clock::Real() {
  class RealClock : public Clock {
    absl::Time Now() const override { return SteadyNow(); }
    absl::Time WallTime() const override { return absl::Now(); }
  };
  static const Clock* const clock = new RealClock();
  return *clock;
}

}  // namespace nodefit
