#include "extender/decision/pods/pod_json.h"

#include "absl/strings/str_cat.h"
#include "extender/decision/pods/pod.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "test/extender/world.h"
#include "test/support/random_json.h"

namespace nodefit::decision {
namespace {

// Between them these have every field that Pod::From() reads, each where it changes the result.
constexpr const char* kPodWithEveryField = R"(
metadata:
  name: p
  namespace: team
  uid: u
  creationTimestamp: '2026-01-01T00:00:00Z'
  annotations: {nodefit.io/tags: a, nodefit.io/steered: c, other: b}
spec:
  nodeName: n
  priorityClassName: high
  schedulerName: second
  runtimeClassName: kata
  hostUsers: false
  hostNetwork: true
  dnsPolicy: None
  nodeSelector: {pool: a}
  affinity: {nodeAffinity: {}}
  tolerations: [{key: gpu, operator: Exists}]
  topologySpreadConstraints: [{topologyKey: zone}]
  overhead: {cpu: 1}
  resources: {requests: {cpu: 2}}
  imagePullSecrets: [{name: pull}]
  securityContext: {windowsOptions: {hostProcess: true}}
  volumes: [{name: v, image: {reference: r.test/data, pullPolicy: Never}}, {emptyDir: {}}]
  containers:
  - image: r.test/a
    imagePullPolicy: Never
    command: [run]
    args: [this]
    resources: {limits: {nvidia.com/gpu: 1}}
    env: [{name: NVIDIA_REQUIRE_CUDA, value: cuda>=12}, {name: HOME, value: /}]
    envFrom: [{configMapRef: {name: c}}]
    volumeMounts: [{name: v, recursiveReadOnly: Enabled}]
    securityContext: {windowsOptions: {hostProcess: true}}
    ports: [{protocol: SCTP}]
  initContainers:
  - image: r.test/b
    imagePullPolicy: Never
    restartPolicy: Always
    command: [prepare]
    args: [that]
    resources: {requests: {nvidia.com/mig-1g.5gb: 1, cpu: 1}}
    env: [{name: CUDA_VERSION, valueFrom: {}}]
    envFrom: [{prefix: NVIDIA_}]
    volumeMounts: [{name: v, recursiveReadOnly: Enabled}]
    securityContext: {windowsOptions: {hostProcess: true}}
status:
  conditions: [{type: Ready},
    {type: PodScheduled, reason: Unschedulable, lastTransitionTime: '2026-01-02T00:00:00Z'}]
)";

// As JSON in any spelling, and without about one member in ten.
std::string Thinned(const doc::Value& value, test::RandomJson& random) {
  if (value.is_map()) {
    test::RandomJson::Members members;
    for (const doc::Value& member : value.members()) {
      if (random.Below(10) != 0) members.emplace_back(member.key(), Thinned(member, random));
    }
    return random.Object(members);
  }
  std::vector<std::string> items;
  for (const doc::Value& item : value.items()) items.push_back(Thinned(item, random));
  if (!items.empty()) return random.Array(items);
  const std::string json = doc::ToJson(value);
  return json[0] == '"' ? random.String(value.text()) : json;
}

TEST(PodJson, TheSelectedFieldsGiveTheSamePodAsAllOfThem) {
  test::World world(
      "declaredFeatures: {custom: [{name: Sctp, when: [{path: 'containers[].ports[].protocol', "
      "equals: SCTP}]}]}");
  const cluster::View& view = world.Publish();
  const doc::Selection fields = Pod::Fields(*view.config);
  std::vector<doc::Value> pods(50, test::Yaml(kPodWithEveryField));
  for (const doc::Value& each : test::Cases("declared.jsonl")) {
    if (each["pod"].is_map()) pods.push_back(each["pod"]);
  }
  test::RandomJson random(13);
  std::set<std::string> inferred;
  for (size_t round = 0; round < 20 * pods.size(); ++round) {
    random.set_compact(round / pods.size() % 2 == 0);
    const std::string json = Thinned(pods[round % pods.size()], random);
    doc::JsonCursor cursor(json);
    Pod fast = Pod::From(test::Must(ReadPodJson(cursor, fields)), view);
    // It keeps the spelling of the request.
    fast.placement.json = doc::ToJson(test::Must(doc::ParseJson(fast.placement.json)));
    for (matcher::ContainerFacts& each : fast.facts.containers) {
      if (!each.run.env.empty())
        each.run.env = doc::ToJson(test::Must(doc::ParseJson(each.run.env)));
    }
    ASSERT_EQ(test::ErrorOf(cursor.ExpectEnd()), "OK") << json;
    ASSERT_TRUE(fast == Pod::From(test::Must(doc::ParseJson(json)), view)) << json;
    inferred.insert(fast.inferred_features.begin(), fast.inferred_features.end());
  }
  EXPECT_THAT(inferred, testing::IsSupersetOf({"Sctp", "RestartAllContainersOnContainerExits"}));
}

}  // namespace
}  // namespace nodefit::decision
