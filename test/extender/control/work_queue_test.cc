#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/control/work_queue.h"
#include "gtest/gtest.h"
#include "test/extender/thread_witness.h"
#include "test/extender/world.h"

namespace nodefit::control {
namespace {

using test::Eventually;

class WorkQueueTest : public testing::Test {
 protected:
  ~WorkQueueTest() override {
    released_ = true;
    released_.notify_all();
    queue_.Stop();
  }

  WorkQueue::Task Hang() {
    return [this] {
      ++hanging_;
      released_.wait(false);
      return WorkQueue::kDone;
    };
  }
  WorkQueue::Task Count(int by) {
    return [this, by] {
      count_ += by;
      return WorkQueue::kDone;
    };
  }

  metrics::Registry registry_;
  std::atomic<int> hanging_ = 0;
  std::atomic<int> count_ = 0;
  std::atomic<int> ended_threads_ = 0;
  std::atomic<bool> released_ = false;
  WorkQueue queue_{registry_, Clock::Real()};
};

TEST_F(WorkQueueTest, ALaneThatHangsDelaysNoOther) {
  WorkQueue::Lane& stuck = queue_.AddLane({"stuck", 2});
  WorkQueue::Lane& other = queue_.AddLane({"other"});
  queue_.Start();
  for (int i = 0; i < 10; ++i) queue_.Add(stuck, absl::StrCat(i), Hang());
  ASSERT_TRUE(Eventually([&] { return hanging_ == 2; }));
  queue_.Add(other, "", Count(1), absl::Milliseconds(20));
  EXPECT_TRUE(Eventually([&] { return count_ == 1; }));
  EXPECT_EQ(hanging_, 2);
}

TEST_F(WorkQueueTest, TheThreadsOfABurstEndAndATaskThatIsDueLaterStillRuns) {
  constexpr int kBurst = 10;
  WorkQueue::Lane& lane = queue_.AddLane({"wide", kBurst});
  queue_.Start();
  for (int i = 0; i < kBurst; ++i) {
    queue_.Add(lane, absl::StrCat(i), [this, hang = Hang()] {
      test::CountEndOfThisThread(ended_threads_);
      return hang();
    });
  }
  ASSERT_TRUE(Eventually([&] { return hanging_ == kBurst; }));
  released_ = true;
  released_.notify_all();
  queue_.Add(lane, "later", Count(1), absl::Seconds(3));
  EXPECT_TRUE(Eventually([&] { return ended_threads_ >= kBurst - 2 && count_ == 1; }));
}

TEST_F(WorkQueueTest, OneKeyRunsOnceAtATimeWithItsLatestTask) {
  WorkQueue::Lane& lane = queue_.AddLane({"lane", 2});
  queue_.Start();
  queue_.Add(lane, "key", Hang());
  ASSERT_TRUE(Eventually([&] { return hanging_ == 1; }));
  queue_.Add(lane, "key", Count(10));
  queue_.Add(lane, "key", Count(100), absl::Hours(1));
  queue_.Add(lane, "other", Count(1));
  ASSERT_TRUE(Eventually([&] { return count_ == 1; }));
  released_ = true;
  released_.notify_all();
  EXPECT_TRUE(Eventually([&] { return count_ == 101; }));
}

TEST_F(WorkQueueTest, ATaskRunsAgainUntilItIsDone) {
  queue_.Add(queue_.AddLane({"lane", 1, 1000}), "",
             [this] { return ++count_ < 5 ? absl::Milliseconds(1) : WorkQueue::kDone; });
  queue_.Start();
  EXPECT_TRUE(Eventually(
      [&] { return count_ == 5 && absl::StrContains(registry_.Scrape(), "{lane=\"lane\"} 0\n"); }));
}

TEST(Inbox, KeepsEachSendersOrderAndItsCapacity) {
  Inbox<std::pair<size_t, int>> inbox;
  std::vector<std::thread> senders;
  senders.reserve(3);
  for (size_t sender = 0; sender < 3; ++sender) {
    senders.emplace_back([&inbox, sender] {
      for (int i = 0; i < 10'000; ++i) inbox.Post({sender, i});
    });
  }
  std::vector<int> next(3);
  EXPECT_TRUE(Eventually([&] {
    for (const auto& [sender, number] : inbox.TakeAll()) EXPECT_EQ(number, next[sender]++);
    return next == std::vector<int>(3, 10'000);
  }));
  for (std::thread& sender : senders) sender.join();

  Inbox<int> small(1);
  EXPECT_TRUE(small.Post(1));
  EXPECT_FALSE(small.Post(2));
  EXPECT_EQ(small.TakeAll(), std::vector{1});
  EXPECT_TRUE(small.Post(3));
}

}  // namespace

}  // namespace nodefit::control
