#include "extender/examiner/agenda.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "test/extender/world.h"

namespace nodefit::examiner {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class AgendaTest : public testing::Test {
 protected:
  AgendaTest() { agenda_.SetCircumstances({world_.view.config, /*mixed=*/true}, now_); }

  // The Pod's uid is "NAMESPACE/IMAGE/SERIAL". It is pending unless it has a node.
  void Put(const std::string& ns, const std::string& image, const std::string& node = "",
           const decision::ContainerState& state = {}, int serial = 0) {
    now_ += absl::Microseconds(1);
    const doc::Value object = test::Yaml(absl::StrCat(
        "{metadata: {namespace: ", ns, ", uid: ", ns, "/", image, "/", serial,
        "}, spec: {nodeName: '", node, "', containers: [{name: c, image: ", image, "}]}}"));
    ASSERT_TRUE(agenda_.Put(decision::Pod::From(object, world_.view), {state}, now_));
  }

  // Starts all that may start, and returns "NAMESPACE/IMAGE" of each.
  std::vector<std::string> Start() {
    std::vector<std::string> names;
    wake_at_ = absl::InfiniteFuture();
    while (std::optional<Job> job = agenda_.Take(now_, /*may_read_large=*/true, wake_at_)) {
      names.push_back(absl::StrCat(job->name.ns, "/", job->name.image));
      running_.push_back(*std::move(job));
    }
    return names;
  }

  void FinishAll(const JobResult& result = {}) {
    for (const Job& job : std::exchange(running_, {})) agenda_.Finish(job.name, result, now_);
  }

  test::World world_{"examiner: {perMinute: 60}"};
  absl::Time now_ = absl::FromUnixSeconds(1'800'000'000);
  absl::Time wake_at_;
  Agenda agenda_;
  std::vector<Job> running_;
};

TEST_F(AgendaTest, PendingPodsComeFirstAndNamespacesTakeTurns) {
  Put("old", "running", "node");
  for (const char* image : {"a", "b", "c", "d", "e"}) Put("busy", image);
  Put("quiet", "a");
  EXPECT_THAT(Start(), testing::UnorderedElementsAre("busy/a", "quiet/a", "busy/b", "busy/c"));
  EXPECT_TRUE(running_[0].is_awaited);
  FinishAll();
  EXPECT_THAT(Start(), ElementsAre("busy/d", "busy/e", "old/running"));
  EXPECT_FALSE(running_[2].is_awaited);
}

TEST_F(AgendaTest, ANamespaceWhoseRegistryHangsLeavesAWorkerToTheOthers) {
  for (const char* image : {"a", "b", "c", "d", "e"}) Put("hung", image);
  EXPECT_EQ(Start().size(), Agenda::kWorkers - 1);
  Put("other", "a");
  EXPECT_THAT(Start(), ElementsAre("other/a"));
}

TEST_F(AgendaTest, ImagesThatAlreadyRunArePaced) {
  for (int i = 0; i < 100; ++i) Put("shop", absl::StrCat("image", i), "node");
  const absl::Time end = now_ + absl::Seconds(30);
  size_t started = 0;
  while (now_ <= end) {
    started += Start().size();
    EXPECT_LE(running_.size(), Agenda::kWorkers / 2);
    if (running_.empty()) now_ = wake_at_ + absl::Microseconds(1);
    FinishAll();
  }
  EXPECT_THAT(started,
              testing::AllOf(testing::Ge(39), testing::Le(40)));  // A burst, and 1 a second.
}

TEST_F(AgendaTest, ACrashIsUrgentOnceAndMoreReplicasAskForNothing) {
  Put("shop", "app", "node");
  Start();
  FinishAll({.known = {std::make_shared<oci::Image>()}});
  Put("shop", "app", "node", {}, 1);
  EXPECT_THAT(Start(), IsEmpty());
  Put("shop", "app", "node", {.crashes = true});
  ASSERT_THAT(Start(), ElementsAre("shop/app"));
  EXPECT_TRUE(running_[0].uses[0].crashes);
  EXPECT_EQ(running_[0].look_up, Job::LookUp::kNone);
  FinishAll({.known = running_[0].known});
  Put("shop", "app", "node", {.crashes = true});
  EXPECT_THAT(Start(), IsEmpty());
}

TEST_F(AgendaTest, AFailureIsTriedAgainEverMoreSeldom) {
  Put("shop", "app");
  const absl::Time end = now_ + absl::Hours(1);
  size_t tries = 0;
  for (; now_ < end; now_ = wake_at_) {
    tries += Start().size();
    FinishAll({.failed = true});
    Start();
  }
  EXPECT_THAT(tries, testing::AllOf(testing::Ge(8), testing::Le(16)));
}

TEST_F(AgendaTest, LayersThatFailedRestThoughTheirPodsComeAndGo) {
  Put("shop", "app");
  Start();
  const absl::Time next_read = now_ + absl::Minutes(1);
  FinishAll({.known = {.read_failures = 1, .next_read = next_read}});
  agenda_.Remove("shop/app/0", Agenda::Watch::kPending);
  EXPECT_EQ(agenda_.size(), 0);
  Put("shop", "app", "", {}, 1);
  ASSERT_THAT(Start(), ElementsAre("shop/app"));
  EXPECT_EQ(running_[0].known.next_read, next_read);
}

TEST_F(AgendaTest, EachWatchRemovesOnlyItsOwnPods) {
  Put("shop", "bound", "node");
  Put("shop", "bound");  // The watch of pending Pods lags.
  Put("shop", "pending");
  agenda_.Remove("shop/bound/0", Agenda::Watch::kPending);
  EXPECT_EQ(agenda_.size(), 2);
  agenda_.BeginList(Agenda::Watch::kBound);
  agenda_.EndList(Agenda::Watch::kBound);
  EXPECT_THAT(Start(), ElementsAre("shop/pending"));
}

}  // namespace
}  // namespace nodefit::examiner
