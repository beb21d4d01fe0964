#include "extender/scheduler/wake_plan.h"

#include "extender/scheduler/wake_queue.h"
#include "gtest/gtest.h"

namespace nodefit::scheduler {
namespace {

class WakePlanTest : public testing::Test {
 protected:
  bool Scheduled() const { return plan_.due() != absl::InfiniteFuture(); }

  // Plays a scheduler that answers each wake with the same rejection. Returns the wakes.
  int WakesUntilQuiet(const Outlook& outlook, size_t windows) {
    int wakes = 0;
    for (; Scheduled() && wakes < 1000; ++wakes) {
      now_ = plan_.due();
      plan_.Waking(now_);
      plan_.Rejected(outlook, windows, now_ += absl::Seconds(3));
    }
    return wakes;
  }

  const Outlook nothing_ = {{0b00}};
  const Outlook one_node_ = {{0b01}};
  const Outlook two_nodes_ = {{0b11}};
  WakePlan plan_;
  absl::Time now_ = absl::UnixEpoch();
};

TEST(SampleSize, IsTheSchedulers) {
  EXPECT_EQ(SampleSize(99, 0), 99);
  EXPECT_EQ(SampleSize(150, 0), 100);
  EXPECT_EQ(SampleSize(1000, 0), 420);
  EXPECT_EQ(SampleSize(5000, 0), 500);
  EXPECT_EQ(SampleSize(5000, 100), 5000);
}

TEST_F(WakePlanTest, APodThatFitsNowhereOrSawEveryFreeNodeSleeps) {
  plan_.Rejected(nothing_, 10, now_);
  plan_.Review(nothing_, now_);
  EXPECT_FALSE(Scheduled());
  plan_.Rejected(one_node_, 0, now_);
  plan_.Review(one_node_, now_);
  EXPECT_FALSE(Scheduled());
}

TEST_F(WakePlanTest, AFinishedLookUpOrANewlyFittingNodeWakesOnce) {
  plan_.Rejected({{0}, matcher::Reason::kLookupPending, true}, 0, now_);
  plan_.Review(nothing_, now_);
  EXPECT_EQ(plan_.cause(), WakeCause::kLookup);
  EXPECT_EQ(WakesUntilQuiet(nothing_, 0), 1);
  plan_.Review(one_node_, now_);
  EXPECT_EQ(plan_.cause(), WakeCause::kNode);
  EXPECT_EQ(WakesUntilQuiet(one_node_, 0), 1);
}

TEST_F(WakePlanTest, AChangedRequirementWakesOnlyIfTheAnswerChanged) {
  plan_.Rejected({.passing = {0}, .reason = 1}, 0, now_);
  plan_.Review({.passing = {0}, .reason = 1, .requirements = 1}, now_);
  EXPECT_FALSE(Scheduled());
  plan_.Review({.passing = {0}, .reason = 2, .requirements = 2}, now_);
  EXPECT_TRUE(Scheduled());
  EXPECT_EQ(plan_.cause(), WakeCause::kRequirement);
}

TEST_F(WakePlanTest, ANewConfigWakesOnlyIfTheAnswerChanged) {
  plan_.Rejected({.passing = {0}, .reason = 1}, 0, now_);
  plan_.Review({.passing = {0}, .reason = 1}, now_, /*new_config=*/true);
  plan_.Review({.passing = {0}, .reason = 2}, now_);
  EXPECT_FALSE(Scheduled());
  plan_.Review({.passing = {0}, .reason = 3}, now_, /*new_config=*/true);
  EXPECT_TRUE(Scheduled());
  EXPECT_EQ(plan_.cause(), WakeCause::kConfig);
}

TEST_F(WakePlanTest, AnUnfinishedReviewIsNoChange) {
  plan_.Rejected(two_nodes_, 0, now_);
  plan_.Review({.passing = {0b01}, .provisional = true}, now_);
  plan_.Review(two_nodes_, now_);
  EXPECT_FALSE(Scheduled());
}

TEST(WakeQueue, LookUpsGoFirstSweepsLastAndNamespacesTakeTurns) {
  WakeQueue queue;
  const absl::Time now = absl::UnixEpoch();
  const auto set = [&](const char* uid, const char* ns, int seconds, WakeRank rank) {
    queue.Set(uid, ns, now + absl::Seconds(seconds), rank);
  };
  set("sweep", "a", -9, WakeRank::kSweep);
  set("config", "a", -8, WakeRank::kUsual);
  set("a1", "a", -7, WakeRank::kAfterLookUp);
  set("a2", "a", -6, WakeRank::kAfterLookUp);
  set("b1", "b", -5, WakeRank::kAfterLookUp);
  set("gone", "b", -4, WakeRank::kAfterLookUp);
  set("later", "b", 1, WakeRank::kAfterLookUp);
  EXPECT_EQ(queue.Pop(now, true), "a1");
  queue.Remove("gone");
  EXPECT_EQ(queue.Pop(now, true), "b1");
  EXPECT_EQ(queue.Pop(now, true), "a2");
  EXPECT_EQ(queue.Pop(now, true), std::nullopt);
  EXPECT_EQ(queue.Pop(now, false), "config");
  EXPECT_EQ(queue.Pop(now, false), "sweep");
  EXPECT_EQ(queue.Pop(now, false), std::nullopt);
  EXPECT_EQ(queue.next_due(), now + absl::Seconds(1));
}

TEST_F(WakePlanTest, APodHeldForALookUpEvictsNothingInThatAttemptAndGoesFirst) {
  const Outlook held = {{0}, matcher::Reason::kLookupPending, true};
  plan_.Rejected(held, 0, now_);
  EXPECT_FALSE(plan_.MayPreempt({0b01}, now_));
  EXPECT_TRUE(plan_.MayPreempt({0b01}, now_));
  plan_.LookUpEnded(now_);
  EXPECT_EQ(plan_.rank(), WakeRank::kAfterLookUp);
  plan_.Rejected({{0}, matcher::Reason::kUnsynced, true}, 0, now_);
  plan_.Review(nothing_, now_);
  EXPECT_EQ(plan_.rank(), WakeRank::kUsual);
}

TEST_F(WakePlanTest, APodThatEvictsIsWokenButNotForEver) {
  int wakes = 0;
  for (int attempt = 0; attempt < 100; ++attempt) {
    plan_.Rejected(one_node_, 0, now_);
    plan_.Evicting(now_);
    EXPECT_TRUE(!Scheduled() || plan_.cause() == WakeCause::kEviction);
    wakes += WakesUntilQuiet(one_node_, 0);
  }
  EXPECT_EQ(wakes, 10);
}

TEST_F(WakePlanTest, SweepsAreBoundedAndOnlyTheSchedulerStartsMore) {
  plan_.Rejected(one_node_, 10, now_);
  EXPECT_EQ(WakesUntilQuiet(one_node_, 10), 50);
  plan_.Rejected(one_node_, 10, now_ += absl::Milliseconds(100));
  EXPECT_FALSE(Scheduled());
  plan_.Rejected(one_node_, 10, now_ += absl::Minutes(5));
  EXPECT_EQ(WakesUntilQuiet(one_node_, 10), 51);
}

TEST_F(WakePlanTest, EvictionWaitsUntilNoFittingNodeCanBeFree) {
  plan_.Rejected(two_nodes_, 10, now_);
  EXPECT_FALSE(plan_.MayPreempt({0b01}, now_));
  EXPECT_TRUE(plan_.MayPreempt({0b10}, now_));

  plan_ = {};
  plan_.Rejected(two_nodes_, 10, now_);
  int refusals = 0;
  for (; !plan_.MayPreempt({0b01}, now_) && refusals < 1000; ++refusals) {
    plan_.Waking(now_);
    plan_.Rejected(two_nodes_, 10, now_);
  }
  EXPECT_EQ(refusals, 50);
  EXPECT_TRUE(Scheduled());
}

TEST_F(WakePlanTest, AFlappingNodeDoesNotPutEvictionOffForEver) {
  const Outlook three_nodes = {{0b111}};
  plan_.Rejected(two_nodes_, 10, now_);
  int refusals = 0;
  for (; !plan_.MayPreempt({0b01}, now_) && refusals < 1000; ++refusals) {
    plan_.Waking(now_);
    plan_.Rejected(refusals % 2 == 0 ? three_nodes : two_nodes_, 10, now_);
  }
  EXPECT_EQ(refusals, 50);
  // The rest of the round, and one more for the node that came during it.
  EXPECT_EQ(WakesUntilQuiet(two_nodes_, 10), 50 + 51);
}

TEST_F(WakePlanTest, AFlappingNodeWakesEverMoreRarely) {
  int wakes = 0;
  for (int second = 0; second < 600; ++second) {
    now_ += absl::Seconds(1);
    plan_.Review(second % 2 == 0 ? one_node_ : nothing_, now_);
    if (plan_.due() > now_) continue;
    ++wakes;
    plan_.Waking(now_);
    plan_.Rejected(nothing_, 0, now_);
  }
  EXPECT_GT(wakes, 10);
  EXPECT_LT(wakes, 35);
}

TEST_F(WakePlanTest, UnansweredAndFailedWakesAreRepeatedABoundedNumberOfTimes) {
  for (const auto& [fails, expected] : {std::pair(false, 3), std::pair(true, 20)}) {
    plan_.Rejected(nothing_, 0, now_);
    plan_.Review(one_node_, now_);
    int wakes = 0;
    for (; Scheduled() && wakes < 1000; ++wakes) {
      plan_.Waking(now_ = plan_.due());
      if (fails) plan_.WakeFailed(WakeCause::kNode, now_);
    }
    EXPECT_EQ(wakes, expected);
  }
}

TEST_F(WakePlanTest, APodLeftWaitingIsWokenOnceItIsDecidedAndThenDropped) {
  plan_ = WakePlan::LeftWaiting(now_);
  plan_.Review({{}, matcher::Reason::kUnsynced, true}, now_);
  EXPECT_FALSE(Scheduled());
  EXPECT_FALSE(plan_.Finished(now_));
  plan_.Review(nothing_, now_);
  EXPECT_EQ(plan_.due(), now_);
  plan_.Waking(now_);
  EXPECT_TRUE(plan_.Finished(now_));
}

}  // namespace
}  // namespace nodefit::scheduler
