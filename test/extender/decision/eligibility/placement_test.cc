#include "extender/decision/eligibility/placement.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "extender/decision/eligibility/eligibility_cache.h"
#include "gmock/gmock.h"
#include "test/extender/world.h"
#include "test/support/random_json.h"

namespace nodefit::decision {
namespace {

using testing::ElementsAre;
using testing::Pair;

Requests RequestsInYaml(absl::string_view spec) { return RequestsOf(test::Yaml(spec)); }

// `pod` is the inside of its spec, and `node` that of a Node without its metadata.
std::string ObstacleFor(absl::string_view pod, absl::string_view node, const char* uid = "u") {
  test::World world;
  world.fleet.Put(test::Must(
      world.reader.ReadNode(test::Yaml(absl::StrCat("{metadata: {name: n}, ", node, "}")))));
  const doc::Value object =
      test::Yaml(absl::StrCat("{metadata: {uid: '", uid, "'}, spec: {", pod, "}}"));
  return Placement(PlacementSpec::Of(object)).WhatRulesOut(world.Publish().index->node(0));
}

TEST(Requests, AreTheMostThatRunsAtOneTime) {
  EXPECT_THAT(RequestsInYaml(R"(
initContainers:
- {resources: {requests: {cpu: 3}}}
- {restartPolicy: Always, resources: {requests: {cpu: 500m, memory: 1Ki}}}
- {resources: {requests: {cpu: 2600m}}}
containers:
- {resources: {requests: {cpu: 1, memory: 0.5}, limits: {cpu: 9, a.test/nic: 2}}}
- {resources: {requests: {cpu: 1, a.test/none: 0}}}
overhead: {cpu: 0.0001})"),
              ElementsAre(Pair("a.test/nic", 2), Pair("cpu", 3101), Pair("memory", 1025)));
}

TEST(Requests, OfThePodAsAWholeWin) {
  EXPECT_THAT(RequestsInYaml(R"(
resources: {requests: {cpu: 4}, limits: {memory: 9, hugepages-2Mi: 2Mi}}
containers: [{resources: {requests: {cpu: 1, memory: 1}}}])"),
              ElementsAre(Pair("cpu", 4000), Pair("hugepages-2Mi", 2 << 20), Pair("memory", 1)));
}

TEST(Requests, NeverOverflow) {
  EXPECT_THAT(RequestsInYaml("containers: [{resources: {requests: {memory: 8Ei, cpu: -1, x: y}}}, "
                             "{resources: {requests: {memory: '1e999'}}}]"),
              ElementsAre(Pair("memory", INT64_MAX)));
}

TEST(Placement, ANodeMustHaveAllThatThePodRequests) {
  const auto asks = [](const char* amounts) {
    return absl::StrCat("containers: [{resources: {limits: {", amounts, "}}}]");
  };
  constexpr const char* kNode = "status: {allocatable: {cpu: 7910m, nvidia.com/gpu: 1, pods: 9}}";
  EXPECT_EQ(ObstacleFor(asks("cpu: 7.91, nvidia.com/gpu: 1, memory: 1Gi"), kNode), "");
  EXPECT_EQ(ObstacleFor(asks("cpu: 8"), kNode), "too little allocatable cpu");
  EXPECT_EQ(ObstacleFor(asks("nvidia.com/gpu: 2"), kNode), "too little allocatable nvidia.com/gpu");
  EXPECT_EQ(ObstacleFor(asks("amd.com/gpu: 1"), kNode), "too little allocatable amd.com/gpu");
  EXPECT_EQ(ObstacleFor(asks("hugepages-1Gi: 1Gi"), kNode), "too little allocatable hugepages-1Gi");
  EXPECT_EQ(ObstacleFor("", "status: {allocatable: {pods: 0}}"), "too little allocatable pods");
  EXPECT_EQ(ObstacleFor(asks("amd.com/gpu: 1"), "status: {}"), "");
}

TEST(Placement, ATemplateToleratesTheTaintOfAnExtendedResourceThatItRequests) {
  const auto tainted = [](const char* key, const char* effect) {
    return absl::StrCat("spec: {taints: [{key: ", key, ", effect: ", effect, "}]}");
  };
  constexpr const char* kPod = "containers: [{resources: {limits: {nvidia.com/gpu: 1, cpu: 1}}}]";
  EXPECT_EQ(ObstacleFor(kPod, tainted("nvidia.com/gpu", "NoSchedule"), ""), "");
  // A stored Pod has passed the plugin already, if there is one.
  EXPECT_NE(ObstacleFor(kPod, tainted("nvidia.com/gpu", "NoSchedule")), "");
  EXPECT_NE(ObstacleFor(kPod, tainted("nvidia.com/gpu", "NoExecute"), ""), "");
  EXPECT_NE(ObstacleFor(kPod, tainted("cpu", "NoSchedule"), ""), "");
  EXPECT_NE(ObstacleFor("", tainted("nvidia.com/gpu", "NoSchedule"), ""), "");
}

TEST(Placement, TolerationsCompareNumbers) {
  const auto tolerates = [](const char* op, const char* bound, const char* value) {
    return ObstacleFor(
               absl::StrCat("tolerations: [{key: sla, operator: ", op, ", value: '", bound, "'}]"),
               absl::StrCat("spec: {taints: [{key: sla, effect: NoSchedule, value: '", value,
                            "'}]}"))
        .empty();
  };
  EXPECT_TRUE(tolerates("Gt", "900", "1000"));
  EXPECT_TRUE(tolerates("Lt", "0", "-1"));
  EXPECT_FALSE(tolerates("Gt", "900", "900"));
  EXPECT_FALSE(tolerates("Lt", "900", "1000"));
  for (const char* malformed : {"0950", "+950", "high", ""})
    EXPECT_FALSE(tolerates("Gt", "900", malformed)) << malformed;
}

TEST(EligibilityCache, FollowsAnySequenceOfChanges) {
  test::World world;
  test::RandomJson random(20);
  std::vector<PlacementSpec> specs(1);
  for (const char* pool : {"a", "b"})
    specs.push_back(
        PlacementSpec::Of(test::Yaml(absl::StrCat("spec: {nodeSelector: {pool: ", pool, "}}"))));
  EligibilityCache cache;
  for (int step = 0; step < 600; ++step) {
    const std::string name = absl::StrCat("n", random.Below(150));
    if (random.Below(4) == 0) {
      world.fleet.Remove(cluster::NodeObject{name});
    } else {
      world.PutNode(name, "", random.Below(2) == 0 ? "pool: a" : "pool: b");
    }
    const matcher::Snapshot& index = *world.Publish().index;
    const PlacementSpec& spec = specs[random.Below(specs.size())];
    ASSERT_EQ(cache.Of(spec, index), Placement(spec).Eligible(index)) << step;
  }
}

}  // namespace
}  // namespace nodefit::decision
