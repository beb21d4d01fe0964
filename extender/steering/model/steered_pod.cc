#include "extender/steering/model/steered_pod.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "extender/cluster/steering_marks.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/json.h"

namespace nodefit::steering {
namespace {

using doc::Value;

bool ToleratesStartupTaint(const Value& toleration) {
  const std::string& key = toleration["key"].text();
  const std::string& effect = toleration["effect"].text();
  return (key.empty() || key == cluster::kStartupTaint) &&
         (effect.empty() || effect == "NoSchedule");
}

kube::Call ConditionCall(const SteeredPod& pod, Value metadata, Value condition) {
  kube::Call call = kube::MergePatch(
      kube::CorePath(pod.pod.ns, "pods", pod.pod.name) + "/status",
      Value::Map()
          .Set("metadata", std::move(metadata))
          .Set("status",
               Value::Map().Set("conditions", Value::List().Append(std::move(
                                                  condition.SetText("type", kFitsCondition))))));
  // A plain merge would replace the other conditions.
  call.content_type = "application/strategic-merge-patch+json";
  return call;
}

}  // namespace

bool Steers(const config::Config& config, const decision::Pod& pod) {
  return config.steering.enabled && !pod.IsExempt(config) &&
         config.NamespaceMode(pod.ns) == config::Mode::kEnforce && config.SomePoolEnforces();
}

bool IsGated(const Value& pod) {
  const std::vector<Value>& gates = pod["spec"]["schedulingGates"].items();
  return std::any_of(gates.begin(), gates.end(),
                     [](const Value& gate) { return gate["name"].text() == kGate; });
}

SteeredPod SteeredPod::Of(decision::Pod pod, const Value& object) {
  const Value& metadata = object["metadata"];
  const Value& spec = object["spec"];
  SteeredPod result{.pod = std::move(pod),
                    .resource_version = metadata["resourceVersion"].text(),
                    .affinity = NodeAffinity::Of(spec),
                    .gated = IsGated(object)};
  // A Pod that is being admitted has no time yet.
  if (result.pod.created == absl::InfinitePast()) result.pod.created = absl::Now();
  for (const Value& gate : spec["schedulingGates"].items()) {
    const std::string& name = gate["name"].text();
    if (name != kGate) result.other_gates.push_back(name);
  }
  if (const Value* record = metadata["annotations"].Find(decision::kSteeredAnnotation)) {
    result.added = decision::ReadAlternatives(record->text());
  }
  for (const Value& owner : metadata["ownerReferences"].items()) {
    result.of_daemon_set |= owner["kind"].text() == "DaemonSet";
  }
  result.pod.placement.one_per_node = result.of_daemon_set;
  const std::vector<Value>& tolerations = spec["tolerations"].items();
  result.takes_forecasts =
      !result.of_daemon_set &&
      std::none_of(tolerations.begin(), tolerations.end(), ToleratesStartupTaint);
  result.unschedulable = decision::ScheduledCondition(object)["reason"].text() == "Unschedulable";
  for (const Value& each : object["status"]["conditions"].items()) {
    if (each["type"].text() == kFitsCondition) result.condition = each["message"].text();
  }
  return result;
}

SteeredPod SteeredPod::Of(const Value& object) {
  const Value& metadata = object["metadata"];
  return Of({metadata["namespace"].text(), metadata["name"].text(), metadata["uid"].text()},
            object);
}

std::string AnnotationFor(const Additions& additions) {
  Value alternatives = Value::List();
  for (const Expressions& each : additions.alternatives) alternatives.Append(ToValue(each));
  return doc::ToJson(
      Value::Map().Set("version", Value::Integer(1)).Set("alternatives", std::move(alternatives)));
}

Value GatesToValue(const std::vector<std::string>& names) {
  Value gates = Value::List();
  for (const std::string& name : names) gates.Append(Value::Map().SetText("name", name));
  return gates;
}

kube::Call UngateCall(const SteeredPod& pod, const Additions& additions) {
  Value metadata = Value::Map().SetText("resourceVersion", pod.resource_version);
  Value spec = Value::Map().Set("schedulingGates", GatesToValue(pod.other_gates));
  if (!additions.empty()) {
    NodeAffinity affinity = pod.affinity;
    affinity.Fill(additions);
    spec.Set("affinity", Value::Map().Set("nodeAffinity", affinity.ToValue()));
    metadata.Set("annotations",
                 Value::Map().SetText(decision::kSteeredAnnotation, AnnotationFor(additions)));
  }
  return kube::MergePatch(
      kube::CorePath(pod.pod.ns, "pods", pod.pod.name),
      Value::Map().Set("metadata", std::move(metadata)).Set("spec", std::move(spec)));
}

kube::Call SetConditionCall(const SteeredPod& pod, const char* reason, const std::string& message,
                            absl::Time now) {
  return ConditionCall(pod, Value::Map().SetText("resourceVersion", pod.resource_version),
                       Value::Map()
                           .SetText("status", "False")
                           .SetText("reason", reason)
                           .SetText("message", message)
                           .SetText("lastTransitionTime", Timestamp(now)));
}

kube::Call ClearConditionCall(const SteeredPod& pod) {
  return ConditionCall(pod, Value::Map().SetText("uid", pod.pod.uid),
                       Value::Map().SetText("$patch", "delete"));
}

}  // namespace nodefit::steering
