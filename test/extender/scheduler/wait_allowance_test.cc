#include "extender/scheduler/wait_allowance.h"

#include "gtest/gtest.h"

namespace nodefit::scheduler {
namespace {

TEST(WaitAllowance, EndlessWaitersGetTheBurstAndThenATenthOfTheTime) {
  WaitAllowance allowance(absl::Seconds(3), absl::Seconds(6));
  const absl::Time start = absl::FromUnixSeconds(1000);
  EXPECT_EQ(allowance.Grant(start), absl::Seconds(3));
  absl::Duration waited;
  for (absl::Time now = start; now < start + absl::Seconds(100); now += absl::Milliseconds(10)) {
    const absl::Duration wait = allowance.Grant(now);
    allowance.Charge(wait);
    waited += wait;
    now += wait;
  }
  EXPECT_NEAR(absl::ToDoubleSeconds(waited), 6 + 10, 0.2);
  EXPECT_EQ(allowance.Grant(start + absl::Seconds(200)), absl::Seconds(3));
}

}  // namespace
}  // namespace nodefit::scheduler
