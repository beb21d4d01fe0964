#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/autoscalers.h"
#include "extender/cluster/steering_marks.h"
#include "extender/steering/controllers/settler.h"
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
  void LetAnotherReplicaLead(int seconds = 15) {
    world_.Put(test::SteeredWorld::kLeasePath,
               test::Yaml(absl::StrCat("{metadata: {name: nodefit-steering}, spec: "
                                       "{holderIdentity: other, leaseDurationSeconds: ",
                                       seconds, "}}")));
  }

  test::SteeredWorld world_;
};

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

class SteeringHomeTest : public SteeringControllersTest {
 protected:
  // Each node has room for one Pod.
  SteeringHomeTest() {
    for (int i = 100; i < 400; ++i)
      world_.AddNode(absl::StrCat("n", i), {{i % 2 == 0 ? "x" : "y"}}, "{}", ZoneOf(i));
    world_.Pass(Seconds(1));
  }

  // The zones 1, 2 and 3 are labelled in that order, and the last node has one of its own.
  static std::string ZoneOf(int node) {
    return absl::StrCat("zone: z", node == 398 ? 9 : node / 100);
  }
  void AddResident(const char* name, const char* node) {
    world_.AddGatedPod("shop", name, "labels: {app: db},");
    world_.Run("shop", name, node);
  }
  // The nodes that have their labels when a Pod with those members in its spec is ungated.
  std::vector<std::string> OpenAtUngating(absl::string_view spec) {
    world_.AddGatedPod("shop", "p", "labels: {app: db},", spec);
    for (int i = 0; i < 500 && IsGated("p"); ++i) world_.Pass(Milliseconds(20));
    return world_.NodesFor("shop", "p");
  }
  static auto IsEarlyWith(const std::vector<std::string>& nodes) {
    return testing::AllOf(testing::SizeIs(testing::Lt(30)), testing::IsSupersetOf(nodes));
  }
};

TEST_F(SteeringHomeTest, APodGoesOnceItsHomeIsLabelledUnlessItClaimsADevice) {
  world_.AddGatedPod("shop", "claims", "", "resourceClaims: [{name: gpu}],");
  world_.AddGatedPod("shop", "plain");
  world_.Pass(Milliseconds(500));
  EXPECT_FALSE(IsGated("plain"));
  EXPECT_TRUE(IsGated("claims"));
  world_.Pass(Seconds(8));
  EXPECT_FALSE(IsGated("claims"));
  EXPECT_EQ(world_.NodesFor("shop", "plain").size(), 151);
}

TEST_F(SteeringHomeTest, TheHomeIsWhereThePodPrefersToBe) {
  EXPECT_THAT(OpenAtUngating("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExec"
                             "ution: [{weight: 1, preference: {matchExpressions: [{key: zone, "
                             "operator: In, values: [z9]}]}}]}},"),
              IsEarlyWith({"n398"}));
}

TEST_F(SteeringHomeTest, TheHomeIsWhereItsVolumeIs) {
  world_.Put("/api/v1/namespaces/shop/persistentvolumeclaims/data",
             test::Yaml("{metadata: {}, spec: {volumeName: disk}}"));
  world_.Put("/api/v1/persistentvolumes/disk",
             test::Yaml("{metadata: {}, spec: {nodeAffinity: {required: {nodeSelectorTerms: "
                        "[{matchExpressions: [{key: zone, operator: In, values: [z9]}]}]}}}}"));
  EXPECT_THAT(OpenAtUngating("volumes: [{name: v, persistentVolumeClaim: {claimName: data}}],"),
              IsEarlyWith({"n398"}));
}

TEST_F(SteeringHomeTest, APodWhoseClaimIsNeverMadeWaitsForAllLabels) {
  EXPECT_EQ(OpenAtUngating("volumes: [{name: v, ephemeral: {}}],").size(), 151);
}

TEST_F(SteeringHomeTest, TheHomeIsInNoZoneThatThePodMustShun) {
  for (const char* node : {"n101", "n201", "n301"}) AddResident(node, node);
  world_.Delete("/api/v1/nodes/fit");
  EXPECT_THAT(OpenAtUngating("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringEx"
                             "ecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: "
                             "db}}}]}},"),
              IsEarlyWith({"n398"}));
}

TEST_F(SteeringHomeTest, ASpreadPodWaitsForTheEmptiestZoneAndItsSiblingsNodes) {
  for (const char* node : {"n198", "n298", "n396"}) AddResident(node, node);
  EXPECT_THAT(OpenAtUngating("topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: "
                             "DoNotSchedule, labelSelector: {matchLabels: {app: db}}}],"),
              IsEarlyWith({"n198", "n298", "n396", "n398"}));
}

TEST_F(SteeringControllersTest, ANodeThatOpensToAPendingPodIsTaintedUntilItsKubeletKnows) {
  world_.AddGatedPod("shop", "p");
  world_.Pass(Seconds(1));
  world_.LoadModules("bare", {"x"});
  world_.Pass(Milliseconds(200));
  EXPECT_THAT(world_.MarksOf("bare"), ElementsAre("0", "tainted"));
  world_.Pass(Milliseconds(200));
  EXPECT_THAT(world_.MarksOf("bare"), ElementsAre("0"));

  world_.Run("shop", "p", "bare");
  world_.AddNode("late", {{"x"}});
  world_.Pass(Milliseconds(100));
  EXPECT_THAT(world_.MarksOf("late"), ElementsAre("0")) << "no Pod is waiting";
}

TEST_F(SteeringHomeTest, FewNodesAreEverTaintedAndNoneForLongThoughPatchesConflict) {
  world_.refuse = [patches = 0](const kube::Call& call) mutable {
    return absl::StrContains(call.body, "taints") && ++patches % 5 == 0 ? 409 : 0;
  };
  world_.AddGatedPod("shop", "stays-pending");
  std::map<int, int> steps_tainted;
  for (int step = 0; step < 150; ++step) {
    world_.Pass(Milliseconds(100));
    size_t tainted = 0;
    for (int i = 100; i < 400; i += 2) {
      if (std::ranges::count(world_.MarksOf(absl::StrCat("n", i)), "tainted") == 0) continue;
      ++tainted;
      ASSERT_LE(++steps_tainted[i], 7) << i;
    }
    ASSERT_LE(tainted, 2 * Settler::MostTainted(300));
  }
  EXPECT_GT(steps_tainted.size(), 140) << "only the few before the search began go without";
}

TEST_F(SteeringControllersTest, ALabelIsWrittenEvenIfItsTaintIsRefused) {
  world_.AddGatedPod("shop", "p");
  world_.Pass(Seconds(1));
  world_.refuse = [](const kube::Call& call) {
    return absl::StrContains(call.body, cluster::kSettling) ? 403 : 0;
  };
  world_.LoadModules("bare", {"x"});
  world_.Pass(Seconds(2));
  EXPECT_THAT(world_.MarksOf("bare"), ElementsAre("0"));
}

TEST_F(SteeringHomeTest, APodWaitsForAllLabelsWhileTheNodesThatWereTriedAreFull) {
  for (int i = 100; i < 400; i += 2) {
    const std::string name = absl::StrCat("n", i);
    world_.AddGatedPod("free", name);
    world_.Run("free", name, name);
  }
  world_.Delete("/api/v1/nodes/fit");
  world_.AddGatedPod("shop", "p");
  world_.Pass(Seconds(2));
  EXPECT_TRUE(IsGated("p"));
  world_.Pass(Seconds(2));
  EXPECT_FALSE(IsGated("p"));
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
