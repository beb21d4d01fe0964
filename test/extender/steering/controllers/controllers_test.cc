#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/autoscalers.h"
#include "extender/cluster/steering_marks.h"
#include "gmock/gmock.h"
#include "test/extender/steering/controllers/controllers_fixture.h"

namespace nodefit::steering {
namespace {

using absl::Milliseconds;
using absl::Minutes;
using absl::Seconds;
using testing::ElementsAre;
using testing::IsEmpty;

TEST_F(SteeringControllersTest, ANewNeedIsSavedLabelledAndMarkedReadyBeforeTheGateIsLifted) {
  world_.Pass(Seconds(1));
  world_.calls.clear();
  world_.AddGatedPod("shop", "p");
  world_.Pass(Milliseconds(200));
  EXPECT_EQ(world_.calls.size(), 2) << "the kubelet may not have seen its label";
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
  world_.Pass(Seconds(3));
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

TEST_F(SteeringControllersTest, AnAbsentHolderIsNotBelievedForADay) {
  LetAnotherReplicaLead(86'400);
  world_.AddGatedPod("shop", "p");
  world_.Pass(Seconds(59));
  EXPECT_TRUE(IsGated("p"));
  world_.Pass(Seconds(5));
  EXPECT_FALSE(IsGated("p"));
}

TEST_F(SteeringControllersTest, AFlappingNodeStopsFittingAtOnceAndStartsAgainWhenSteady) {
  world_.AddGatedPod("shop", "p");
  world_.Pass(Seconds(1));
  world_.Run("shop", "p", "fit");
  world_.calls.clear();
  for (int flip = 0; flip < 80; ++flip) {
    world_.LoadModules("fit", {flip % 2 == 0 ? "y" : "x"});
    world_.Pass(Milliseconds(100));
    EXPECT_THAT(world_.MarksOf("fit"), IsEmpty());
  }
  world_.Pass(Seconds(3));
  EXPECT_THAT(world_.MarksOf("fit"), ElementsAre("0"));
  EXPECT_EQ(CallsLike("/nodes/fit"), 2);
}

TEST_F(SteeringControllersTest, ANeedThatAPendingPodNamesIsSavedAgain) {
  world_.AddGatedPod("shop", "p");
  world_.Pass(Seconds(1));
  world_.MarkUnschedulable("shop", "p");
  const std::string name = ConfigMapName(world_.state()->needs().begin()->first);
  const std::string path = kube::CorePath("nodefit", "configmaps", name);
  world_.Delete(path);
  world_.LoadModules("fit", {});
  world_.LoadModules("bare", {"x"});
  world_.Pass(Seconds(3));
  EXPECT_THAT(world_.NodesFor("shop", "p"), ElementsAre("bare"));

  world_.Put(path, test::Yaml("{metadata: {name: " + name + "}, data: {version: '1'}}"));
  world_.LoadModules("fit", {"x"});
  world_.Pass(Seconds(6));
  EXPECT_THAT(world_.NodesFor("shop", "p"), ElementsAre("fit", "bare"));

  world_.Put(path, test::Yaml("{metadata: {name: " + name + "}, data: {version: '9'}}"));
  world_.Pass(Seconds(3));
  EXPECT_EQ(world_.ConditionOf("shop", "p"), kNeedLostReason);
}

class SteeringRoomTest : public SteeringControllersTest {
 protected:
  SteeringRoomTest() : SteeringControllersTest("maxNeeds: 4") {}

  // The Pod needs the module of its name, which no node has.
  void AddNeedyPod(const char* ns, const std::string& name) {
    world_.Require(ns, name);
    world_.AddGatedPod(ns, name);
    world_.Pass(Seconds(1));
  }
};

TEST_F(SteeringRoomTest, UnusedNeedsMakeRoomAtOnce) {
  for (int edit = 0; edit < 66; ++edit) {
    const std::string name = absl::StrCat("m", edit);
    AddNeedyPod("lab", name);
    world_.Pass(Seconds(3));
    ASSERT_FALSE(IsGated(name.c_str(), "lab")) << name;
    ASSERT_THAT(world_.NodesFor("lab", name), IsEmpty());
    world_.Delete("/api/v1/namespaces/lab/pods/" + name);
  }
  EXPECT_LE(world_.state()->needs().size(), 6);
}

TEST_F(SteeringRoomTest, TenantsThatUseUpTheLimitHoldUpOnlyThemselves) {
  for (const char* name : {"a", "b"}) AddNeedyPod("one", name);
  for (const char* name : {"c", "d", "e"}) AddNeedyPod("two", name);
  world_.AddGatedPod("shop", "p");
  world_.Pass(Seconds(1));
  EXPECT_THAT(world_.NodesFor("shop", "p"), ElementsAre("fit"));
  world_.Pass(Minutes(10));
  EXPECT_TRUE(IsGated("e", "two"));
  EXPECT_EQ(world_.ConditionOf("two", "e"), kHeldReason);
}

class SteeringKarpenterTest : public SteeringControllersTest {
 protected:
  SteeringKarpenterTest() {
    Launch("seed", "good", {{"x"}});
    world_.Pass(Seconds(2));
  }

  void Launch(const std::string& name, const char* type,
              const std::optional<std::vector<std::string>>& modules) {
    world_.AddNode(
        name, modules, "{}",
        absl::StrCat("karpenter.sh/nodepool: k, ", cluster::kInstanceTypeLabel, ": ", type));
    world_.Pass(Seconds(2));
  }
  void AddWaitingPod(const char* name, absl::string_view metadata = "") {
    world_.AddGatedPod("shop", name, metadata);
    world_.Pass(Seconds(2));
    world_.MarkUnschedulable("shop", name);
  }

  static constexpr const char* kOwned =
      "ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, controller: true}],";
};

TEST_F(SteeringKarpenterTest, ANewNodeStaysOpenUntilItIsJudged) {
  AddWaitingPod("p", kOwned);
  Launch("new", "good", std::nullopt);
  world_.AddNode("static", std::nullopt);
  EXPECT_THAT(world_.NodesFor("shop", "p"), ElementsAre("fit", "seed", "new"));
  world_.LoadModules("new", {});
  world_.Pass(Milliseconds(100));
  EXPECT_THAT(world_.MarksOf("new"), ElementsAre("true"));
}

TEST_F(SteeringKarpenterTest, AWrongForecastHasThePodReplacedByOneThatRulesTheTypeOut) {
  AddWaitingPod("p", kOwned);
  Launch("wrong", "cheap", {{"y"}});
  EXPECT_EQ(CallsLike("/pods/p/eviction"), 1);
  AddWaitingPod("q", kOwned);
  Launch("alike", "cheap", std::nullopt);
  Launch("untried", "other", std::nullopt);
  EXPECT_THAT(world_.NodesFor("shop", "q"), ElementsAre("fit", "seed", "untried"));
  EXPECT_EQ(CallsLike("/eviction"), 1);
}

TEST_F(SteeringKarpenterTest, APodThatCannotBeReplacedIsLetOntoTheNodeButNoLaterOne) {
  AddWaitingPod("bare-pod");
  Launch("first", "good", {{"y"}});
  EXPECT_THAT(world_.NodesFor("shop", "bare-pod"), ElementsAre("fit", "seed"));
  Launch("wrong", "good", {{"y"}});
  Launch("zz-newest", "good", {{"x"}});
  AddWaitingPod("later");
  EXPECT_THAT(world_.NodesFor("shop", "bare-pod"), testing::Contains("wrong"));
  EXPECT_THAT(world_.NodesFor("shop", "later"), ElementsAre("fit", "seed", "zz-newest"));
  EXPECT_EQ(CallsLike("/eviction"), 0);
}

TEST_F(SteeringKarpenterTest, AnEvictionThatMeetsAChangeOfThePodIsRepeatedAtOnce) {
  AddWaitingPod("p", kOwned);
  world_.refuse = [conflicts = 3](const kube::Call& call) mutable {
    return absl::EndsWith(call.path, "/eviction") && conflicts-- > 0 ? 409 : 0;
  };
  Launch("wrong", "cheap", {{"y"}});
  EXPECT_EQ(CallsLike("/eviction"), 4);
}

TEST_F(SteeringKarpenterTest, APodIsReplacedOnceATypeThatItRulesOutFits) {
  Launch("booting", "gpu", {{"y"}});
  AddWaitingPod("p", kOwned);
  world_.Pass(Minutes(1));
  EXPECT_EQ(CallsLike("/eviction"), 0);
  world_.LoadModules("booting", {"x"});
  world_.Pass(Seconds(2));
  AddWaitingPod("q", kOwned);
  world_.Pass(Minutes(1));
  EXPECT_EQ(CallsLike("/pods/p/eviction"), 1);
  EXPECT_EQ(CallsLike("/pods/q/eviction"), 0);
}

TEST_F(SteeringKarpenterTest, APresumedNeedDoesNotRuleOutAllThatCanBeLaunched) {
  world_.Require("shop", "x", "strength: Presumed");
  world_.LoadModules("seed", {});
  world_.Pass(Seconds(2));
  AddWaitingPod("p", kOwned);
  Launch("new", "good", std::nullopt);
  EXPECT_THAT(world_.NodesFor("shop", "p"), ElementsAre("fit", "new"));
  EXPECT_EQ(CallsLike("/eviction"), 0);
}

TEST_F(SteeringKarpenterTest, APodThatGoesEarlyAdmitsNewNodesButNoUnlabelledOldOne) {
  for (int i = 100; i < 200; ++i) {
    world_.AddNode(absl::StrCat("n", i), {{"y"}}, "{}", "karpenter.sh/nodepool: k");
  }
  world_.Pass(Seconds(4));
  world_.AddGatedPod("shop", "p");
  world_.Pass(Milliseconds(500));
  ASSERT_FALSE(IsGated("p"));
  EXPECT_THAT(world_.NodesFor("shop", "p"), testing::IsSubsetOf({"fit", "seed"}));
  Launch("new", "good", std::nullopt);
  EXPECT_THAT(world_.NodesFor("shop", "p"), testing::Contains("new"));
}

TEST_F(SteeringKarpenterTest, LaunchesEndEvenIfEvictionsAreRefused) {
  Refuse("/eviction", 403);
  AddWaitingPod("p", kOwned);
  Launch("first", "cheap", {{"y"}});
  world_.Pass(Minutes(1));
  Launch("second", "cheap", {{"y"}});
  EXPECT_THAT(world_.NodesFor("shop", "p"), ElementsAre("fit", "seed", "second"));
}

TEST_F(SteeringKarpenterTest, AHealthyPodKeepsItsNodeWhichLaterPodsStillAvoid) {
  AddWaitingPod("early");
  Launch("new", "good", std::nullopt);
  world_.Run("shop", "early", "new");
  world_.LoadModules("new", {});
  Launch("zz-newest", "good", {{"x"}});
  EXPECT_THAT(world_.NodesFor("shop", "early"), testing::Not(testing::Contains("new")));
  world_.Pass(Minutes(2));
  EXPECT_THAT(world_.NodesFor("shop", "early"), testing::Contains("new"));
  AddWaitingPod("later");
  EXPECT_THAT(world_.NodesFor("shop", "later"), ElementsAre("fit", "seed", "zz-newest"));

  world_.Delete("/api/v1/namespaces/shop/pods/early");
  world_.Pass(Seconds(2));
  EXPECT_THAT(world_.state()->needs().begin()->second.generations, IsEmpty());
  EXPECT_THAT(world_.NodesFor("shop", "later"), testing::Not(testing::Contains("new")));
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
