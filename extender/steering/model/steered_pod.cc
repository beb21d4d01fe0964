#include "extender/steering/model/steered_pod.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "extender/cluster/autoscalers.h"
#include "extender/cluster/steering_marks.h"
#include "extender/decision/pods/workload.h"
#include "matcher/base/digest.h"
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

bool MindsItsNeighbours(const Value& spec) {
  const auto is_attached = [](const Value& volume) {
    return !volume["persistentVolumeClaim"].is_null() || !volume["ephemeral"].is_null();
  };
  return !spec["affinity"]["podAffinity"].is_null() ||
         !spec["affinity"]["podAntiAffinity"].is_null() ||
         !spec["topologySpreadConstraints"].items().empty() || !HostPortsOf(spec).empty() ||
         std::ranges::any_of(spec["volumes"].items(), is_attached);
}

// A DaemonSet's controller gives its Pod this one term.
std::string OnlyNodeOf(const NodeAffinity& affinity) {
  if (affinity.terms().empty() || affinity.terms()[0].fields.size() != 1) return "";
  const Expression& name = affinity.terms()[0].fields[0];
  const auto is_the_same = [&](const NodeAffinity::Term& each) {
    return each.fields == Expressions{name};
  };
  const bool is_pinned = name.op == "In" && name.values.size() == 1 &&
                         std::ranges::all_of(affinity.terms(), is_the_same);
  return is_pinned ? name.values[0] : "";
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

bool Steers(const cluster::View& view, const decision::Pod& pod) {
  const config::Config& config = *view.config;
  return cluster::CanSteer(view, pod.scheduler_name) && !pod.IsExempt(config) &&
         config.NamespaceMode(pod.ns) == config::Mode::kEnforce && config.SomePoolEnforces();
}

bool SteersSomePods(const cluster::View& view) {
  return cluster::CanSteer(view) && view.config->SomeNamespaceEnforces() &&
         view.config->SomePoolEnforces();
}

std::string DaemonLabel(const std::string& ns, const std::string& name) {
  return absl::StrCat(cluster::kDaemonPrefix,
                      Sha256(ns + "/" + name).substr(0, cluster::kHashDigits));
}

decision::Pod PodOfDaemonSet(const Value& object, const cluster::View& view) {
  decision::Pod pod = decision::Pod::From(object["spec"]["template"], view);
  pod.ns = object["metadata"]["namespace"].text();
  pod.placement.one_per_node = true;
  return pod;
}

std::set<std::string> HostPortsOf(const Value& spec) {
  std::set<std::string> ports;
  for (const char* key : {"containers", "initContainers"}) {
    for (const Value& container : spec[key].items()) {
      for (const Value& port : container["ports"].items()) ports.insert(port["hostPort"].text());
    }
  }
  ports.erase("");
  return ports;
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
  const Value& owner = decision::ControllerOf(object);
  if (owner["kind"].text() == "DaemonSet") {
    result.daemon_set = owner["name"].text();
    result.daemon_node = OnlyNodeOf(result.affinity);
  }
  result.pod.placement.one_per_node = result.of_daemon_set();
  result.has_replacing_controller =
      decision::ReplacesEvictedPods(owner["apiVersion"].text(), owner["kind"].text());
  result.takes_forecasts = std::ranges::none_of(spec["tolerations"].items(), ToleratesStartupTaint);
  result.may_go_early = result.other_gates.empty() && spec["resourceClaims"].items().empty();
  if (result.gated && (result.affinity.has_preferences() || MindsItsNeighbours(spec)))
    result.with_own_rules = doc::ToJson(object);
  for (const Value& each : metadata["annotations"].members()) {
    result.is_placed_by_kueue |= absl::StartsWith(each.key(), "kueue.x-k8s.io/podset-") &&
                                 absl::EndsWith(each.key(), "-topology");
  }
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
