#include "extender/images/look_ups/look_up_pool.h"

#include <pthread.h>

#include <future>
#include <latch>

#include "gtest/gtest.h"

namespace nodefit::images {
namespace {

TEST(LookUpPool, TheThreadsOfABurstEndAndLaterJobsGetNewOnes) {
  constexpr int kJobs = 4;
  LookUpPool pool(std::make_shared<config::Config>());
  for (const int burst : {1, 2}) {
    const auto all_run = std::make_shared<std::latch>(kJobs);
    std::vector<std::future<void>> ends;
    for (int i = 0; i < kJobs; ++i) {
      const auto ended = std::make_shared<std::promise<void>>();
      ends.push_back(ended->get_future());
      ASSERT_TRUE(pool.Add({LookUpPool::Kind::kAwaited, "ns", "host"}, [all_run, ended] {
        ended->set_value_at_thread_exit();
        all_run->arrive_and_wait();
        return LookUpPool::Strain::kNone;
      }));
    }
    for (const std::future<void>& end : ends)
      ASSERT_EQ(end.wait_for(std::chrono::minutes(1)), std::future_status::ready) << burst;
  }
}

TEST(LookUpPool, AThreadThatCouldNotStartIsNotCountedOn) {
  LookUpPool pool(std::make_shared<config::Config>());
  const auto add = [&pool] {
    const auto ran = std::make_shared<std::promise<void>>();
    pool.Add({LookUpPool::Kind::kAwaited, "ns", "host"}, [ran] {
      ran->set_value_at_thread_exit();
      return LookUpPool::Strain::kNone;
    });
    return ran->get_future();
  };
  pthread_attr_t usual;
  pthread_attr_t impossible;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, size_t{1} << 60);
  pthread_setattr_default_np(&impossible);
  const std::future<void> stranded = add();
  pthread_setattr_default_np(&usual);
  for (int lone_job = 0; lone_job < 2; ++lone_job) {
    ASSERT_EQ(add().wait_for(std::chrono::minutes(1)), std::future_status::ready);
    ASSERT_EQ(stranded.wait_for(std::chrono::minutes(1)), std::future_status::ready);
  }
}

}  // namespace
}  // namespace nodefit::images
