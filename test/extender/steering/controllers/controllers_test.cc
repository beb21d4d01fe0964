#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/steering_marks.h"
#include "gmock/gmock.h"
#include "test/extender/steering/controllers/steered_world.h"

namespace nodefit::steering {
namespace {

using absl::Milliseconds;
using absl::Minutes;
using absl::Seconds;
using testing::ElementsAre;
using testing::IsEmpty;

// "fit" has the module x, which the Pods of "shop" need. "bare" lacks it.
class SteeringControllersTest : public testing::Test {
 protected:
  explicit SteeringControllersTest(absl::string_view steering_keys = "") : world_(steering_keys) {
    world_.AddNode("fit", {{"x"}});
    world_.AddNode("bare", std::vector<std::string>());
    world_.Require("shop", "x");
  }

  bool IsGated(const char* name, const char* ns = "shop") {
    return steering::IsGated(world_.Pod(ns, name));
  }
  size_t CallsLike(absl::string_view text) const {
    return std::count_if(world_.calls.begin(), world_.calls.end(),
                         [text](const std::string& each) { return absl::StrContains(each, text); });
  }
  void Refuse(const std::string& part_of_path, int status) {
    world_.refuse = [=](const kube::Call& call) {
      return absl::StrContains(call.path, part_of_path) ? status : 0;
    };
  }
  void LetAnotherReplicaLead() {
    world_.Put(test::SteeredWorld::kLeasePath,
               test::Yaml("{metadata: {name: nodefit-steering}, "
                          "spec: {holderIdentity: other, leaseDurationSeconds: 15}}"));
  }

  test::SteeredWorld world_;
};

TEST_F(SteeringControllersTest, ANewNeedIsSavedLabelledAndMarkedReadyBeforeTheGateIsLifted) {
  world_.Pass(Seconds(1));
  world_.calls.clear();
  world_.AddGatedPod("shop", "p");
  world_.Pass(Milliseconds(200));
  EXPECT_THAT(world_.calls,
              ElementsAre("POST /api/v1/namespaces/nodefit/configmaps", "PATCH /api/v1/nodes/fit",
                          testing::StartsWith("PATCH /api/v1/namespaces/nodefit/configmaps/"),
                          "PATCH /api/v1/namespaces/shop/pods/p"));
  EXPECT_FALSE(IsGated("p"));
}

TEST_F(SteeringControllersTest, WithNothingToDoOnlyTheLeaseIsRenewed) {
  world_.AddGatedPod("shop", "p");
  world_.Pass(Minutes(1));
  world_.calls.clear();
  constexpr int kRenewals = 8 * 600 / 15;
  EXPECT_NEAR(world_.Pass(Minutes(10)), kRenewals, 1);
  EXPECT_THAT(world_.calls, IsEmpty());
}

TEST_F(SteeringControllersTest, AFailedWriteOfTheStateIsRepeatedEachSecond) {
  Refuse("/configmaps", 503);
  world_.AddGatedPod("shop", "p");
  world_.Pass(Milliseconds(9500));
  EXPECT_NEAR(CallsLike("POST /api/v1/namespaces/nodefit/configmaps"), 10, 1);
  EXPECT_EQ(world_.ConditionOf("shop", "p"), "");
  world_.Pass(Seconds(1));
  EXPECT_EQ(world_.ConditionOf("shop", "p"), kLabellingReason);
  Refuse("nothing", 0);
  world_.Pass(Seconds(2));
  EXPECT_FALSE(IsGated("p"));
  EXPECT_EQ(world_.ConditionOf("shop", "p"), "");
}

TEST_F(SteeringControllersTest, AFailedUngatingIsRepeated) {
  Refuse("/pods/p", 503);
  world_.AddGatedPod("shop", "p");
  world_.Pass(Seconds(1));
  Refuse("nothing", 0);
  EXPECT_TRUE(IsGated("p"));
  world_.Pass(Seconds(2));
  EXPECT_FALSE(IsGated("p"));
}

TEST_F(SteeringControllersTest, OnlyAPresumedNeedIsLeftOutWhenItsLabelsNeverCome) {
  Refuse("/configmaps", 503);
  world_.Require("lab", "x", "strength: Presumed");
  world_.AddGatedPod("lab", "p");
  world_.AddGatedPod("shop", "p");
  world_.Pass(Minutes(5) - Seconds(1));
  EXPECT_TRUE(IsGated("p", "lab"));
  world_.Pass(Seconds(2));
  EXPECT_FALSE(IsGated("p", "lab"));
  EXPECT_TRUE(IsGated("p"));
}

TEST_F(SteeringControllersTest, ANodeThatRefusesItsLabelKeepsNoPodGated) {
  world_.AddNode("stubborn", {{"x"}});
  Refuse("/nodes/stubborn", 403);
  world_.AddGatedPod("shop", "p");
  world_.Pass(Seconds(2));
  EXPECT_FALSE(IsGated("p"));
  Refuse("nothing", 0);
  world_.Pass(Seconds(30));
  EXPECT_THAT(world_.MarksOf("stubborn"), ElementsAre("0"));
}

TEST_F(SteeringControllersTest, AFollowerGivesTheLeaderAHeadStartAndThenTakesOver) {
  LetAnotherReplicaLead();
  world_.AddGatedPod("free", "p");
  world_.AddGatedPod("shop", "p");
  world_.Pass(Milliseconds(2900));
  EXPECT_THAT(world_.calls, IsEmpty());
  world_.Pass(Milliseconds(200));
  EXPECT_FALSE(IsGated("p", "free"));
  world_.Pass(Seconds(11));
  EXPECT_EQ(CallsLike("/configmaps"), 0);
  world_.Pass(Seconds(4));
  EXPECT_FALSE(IsGated("p"));
}

TEST_F(SteeringControllersTest, ALeaderThatCannotRenewStopsBeforeAnotherMayStart) {
  world_.AddGatedPod("shop", "p");
  world_.Pass(Seconds(1));
  Refuse("/leases", 503);
  world_.Pass(Seconds(10));
  world_.AddNode("late", {{"x"}});
  world_.Pass(Seconds(5));
  EXPECT_THAT(world_.MarksOf("late"), IsEmpty());
  Refuse("nothing", 0);
  world_.Pass(Seconds(3));
  EXPECT_THAT(world_.MarksOf("late"), ElementsAre("0"));
}

TEST_F(SteeringControllersTest, ANodeThatNfdNeverDescribesLosesItsTaintAsUnfit) {
  world_.AddGatedPod("shop", "p");
  world_.AddNode(
      "silent", std::nullopt,
      absl::StrCat("{taints: [{key: ", cluster::kStartupTaint, ", effect: NoSchedule}]}"));
  world_.Pass(Minutes(5) - Seconds(1));
  EXPECT_THAT(world_.MarksOf("silent"), ElementsAre("tainted"));
  world_.Pass(Seconds(2));
  EXPECT_THAT(world_.MarksOf("silent"), ElementsAre("true"));
}

TEST_F(SteeringControllersTest, APendingPodIsToldWhyUntilANodeFits) {
  world_.Require("lab", "y");
  world_.AddGatedPod("lab", "p");
  world_.Pass(Seconds(1));
  world_.MarkUnschedulable("lab", "p");
  world_.Pass(Seconds(1));
  EXPECT_EQ(world_.ConditionOf("lab", "p"), kNoFittingNodeReason);
  world_.AddNode("new", {{"y"}});
  world_.Pass(Seconds(2));
  EXPECT_EQ(world_.ConditionOf("lab", "p"), "");
}

TEST_F(SteeringControllersTest, APresumedNeedLapsesOnTime) {
  world_.Require("lab", "x", "strength: Presumed");
  world_.AddGatedPod("lab", "p");
  world_.Pass(Seconds(1));
  world_.MarkUnschedulable("lab", "p");
  world_.Pass(Minutes(5) - Seconds(1));
  EXPECT_EQ(world_.ConditionOf("lab", "p"), kPresumedReason);
  EXPECT_THAT(world_.MarksOf("bare"), IsEmpty());
  world_.Pass(Seconds(2));
  EXPECT_THAT(world_.MarksOf("bare"), ElementsAre("lapsed"));
  EXPECT_EQ(world_.ConditionOf("lab", "p"), "");
}

class SteeringRetirementTest : public SteeringControllersTest {
 protected:
  SteeringRetirementTest() : SteeringControllersTest("keepUnusedFor: 20m") {}
};

TEST_F(SteeringRetirementTest, ANeedIsDroppedOnlyWellAfterItsLastPod) {
  world_.AddGatedPod("shop", "p");
  world_.Pass(Minutes(41));
  world_.Delete("/api/v1/namespaces/shop/pods/p");
  world_.Pass(Minutes(18));
  EXPECT_EQ(world_.state()->needs().begin()->second.phase, Phase::kReady);
  world_.Pass(Minutes(12));
  EXPECT_THAT(world_.state()->needs(), IsEmpty());
  EXPECT_THAT(world_.MarksOf("fit"), IsEmpty());
}

class SteeringForecastTest : public SteeringControllersTest {
 protected:
  SteeringForecastTest() : SteeringControllersTest("forecastPools: [a]") {}
};

TEST_F(SteeringForecastTest, ThePoolsNewestNodeBecomesItsSampleAndOutlivesIt) {
  world_.Pass(Seconds(2));
  world_.AddNode("newest", {{"y"}});
  world_.Pass(Seconds(2));
  for (const char* name : {"fit", "bare", "newest"})
    world_.Delete(absl::StrCat("/api/v1/nodes/", name));
  world_.Pass(Seconds(2));
  ASSERT_EQ(world_.state()->forecasts().size(), 1);
  EXPECT_EQ(world_.state()->forecasts().begin()->second.sample->node.name, "newest");
}

}  // namespace
}  // namespace nodefit::steering
