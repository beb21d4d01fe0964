// How a Pod goes before all nodes have their labels, and how a new label settles.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/steering_marks.h"
#include "extender/steering/controllers/settler.h"
#include "gmock/gmock.h"
#include "test/extender/steering/controllers/controllers_fixture.h"

namespace nodefit::steering {
namespace {

using absl::Milliseconds;
using absl::Seconds;
using testing::ElementsAre;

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

}  // namespace
}  // namespace nodefit::steering
