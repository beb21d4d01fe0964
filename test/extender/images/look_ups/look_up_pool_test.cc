#include "extender/images/look_ups/look_up_pool.h"

#include <pthread.h>

#include <atomic>

#include "gtest/gtest.h"
#include "test/extender/thread_witness.h"
#include "test/extender/world.h"

namespace nodefit::images {
namespace {

using test::Eventually;

class LookUpPoolTest : public testing::Test {
 protected:
  // The job ends once that many have begun in all.
  void Add(int awaited = 0) {
    pool_.Add({LookUpPool::Kind::kAwaited, "ns", "host"}, [this, awaited] {
      test::CountEndOfThisThread(ended_threads_);
      ++begun_;
      EXPECT_TRUE(Eventually([&] { return begun_ >= awaited; }));
      return LookUpPool::Strain::kNone;
    });
  }

  std::atomic<int> begun_ = 0;
  std::atomic<int> ended_threads_ = 0;
  LookUpPool pool_{std::make_shared<config::Config>()};
};

TEST_F(LookUpPoolTest, TheThreadsOfABurstEndAndLaterJobsGetNewOnes) {
  constexpr int kJobs = 4;
  for (const int total : {kJobs, 2 * kJobs}) {
    for (int i = 0; i < kJobs; ++i) Add(total);
    ASSERT_TRUE(Eventually([&] { return ended_threads_ == total; }));
  }
}

TEST_F(LookUpPoolTest, AThreadThatCouldNotStartIsNotCountedOn) {
  pthread_attr_t usual;
  pthread_attr_t impossible;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, size_t{1} << 60);
  pthread_setattr_default_np(&impossible);
  Add();
  pthread_setattr_default_np(&usual);
  Add();
  ASSERT_TRUE(Eventually([&] { return begun_ == 2 && ended_threads_ == 1; }));
  Add();
  EXPECT_TRUE(Eventually([&] { return begun_ == 3; }));
}

}  // namespace
}  // namespace nodefit::images
