#include "extender/workloads/placement.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/cluster/view.h"
#include "extender/steering/steered_pod.h"
#include "matcher/base/text.h"

namespace nodefit::workloads {

Placement Placement::Of(const doc::Value& pod, bool of_daemon_set) {
  if (!pod["metadata"]["uid"].text().empty()) return OfStored(pod);
  return Read(pod, of_daemon_set, pod["spec"]["nodeName"].text());
}

Placement Placement::OfStored(const doc::Value& pod) { return Read(pod, false, ""); }

Placement Placement::OnNodes(std::set<std::string> names) {
  Placement placement;
  placement.node_names_ = std::move(names);
  return placement;
}

Placement Placement::Read(const doc::Value& pod, bool of_daemon_set, const std::string& node_name) {
  const doc::Value& spec = pod["spec"];
  Placement placement;
  placement.affinity_ = steering::SteeredPod::Of(pod).OwnAffinity();
  std::vector<Toleration>& tolerations = placement.tolerations_;
  tolerations = {{"node.kubernetes.io/not-ready", "NoExecute"},
                 {"node.kubernetes.io/unreachable", "NoExecute"}};
  for (const doc::Value& each : spec["tolerations"].items()) {
    tolerations.push_back(
        {each["key"].text(), each["effect"].text(), each["operator"].text(), each["value"].text()});
  }
  if (of_daemon_set) {
    for (const char* state : {"disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"})
      tolerations.push_back({absl::StrCat("node.kubernetes.io/", state), "NoSchedule"});
    if (spec["hostNetwork"].AsBool().value_or(false))
      tolerations.push_back({"node.kubernetes.io/network-unavailable", "NoSchedule"});
  }
  if (!node_name.empty()) {
    placement.node_names_ = {node_name};
    // Such a Pod goes straight to the kubelet, which minds only the taints that evict.
    tolerations.push_back({"", "NoSchedule"});
  }
  placement.cost_ = tolerations.size() + placement.affinity_.CountComparisons();
  return placement;
}

bool Placement::Tolerates(const matcher::Feature::Elements& taint) const {
  return std::any_of(tolerations_.begin(), tolerations_.end(), [&](const Toleration& each) {
    return (each.key.empty() || each.key == taint.Get("key")) &&
           (each.effect.empty() || each.effect == taint.Get("effect")) &&
           (each.op == "Exists" ||
            ((each.op.empty() || each.op == "Equal") && each.value == taint.Get("value")));
  });
}

Placement::Obstacle Placement::FirstObstacle(const matcher::Node& node) const {
  constexpr auto kAsTheyAre = steering::NodeAffinity::Marks::kAsTheyAre;
  if (!node_names_.empty() && !node_names_.contains(node.name)) return {Rule::kNodeName};
  if (!affinity_.SelectorAllows(node, kAsTheyAre)) return {Rule::kSelector};
  if (!affinity_.TermsAllow(node, kAsTheyAre)) return {Rule::kAffinity};
  const matcher::Feature* taints = node.features.Find(cluster::kTaintsFeature);
  for (size_t i = 0; taints != nullptr && i < taints->instance_count(); ++i) {
    if (!Tolerates(taints->instance(i))) return {Rule::kTaint, i};
  }
  return {Rule::kNone};
}

matcher::Bitmap Placement::Eligible(const matcher::Snapshot& index) const {
  return matcher::Where(index.Occupied(),
                        [&](matcher::Slot slot) { return Allows(index.node(slot)); });
}

std::string Placement::WhatRulesOut(const matcher::Node& node) const {
  const Obstacle obstacle = FirstObstacle(node);
  if (obstacle.rule == Rule::kNone) return "";
  if (obstacle.rule == Rule::kNodeName) return "the Pod's nodeName";
  if (obstacle.rule == Rule::kSelector) return "the Pod's nodeSelector";
  if (obstacle.rule == Rule::kAffinity) return "the Pod's required node affinity";
  const matcher::Feature::Elements taint =
      node.features.Find(cluster::kTaintsFeature)->instance(obstacle.taint);
  if (taint.Get("key") == cluster::kCordonTaint) return "a cordon";
  return Printable(
      absl::StrCat("the taint ", taint.Get("key"), taint.Get("value").empty() ? "" : "=",
                   taint.Get("value"), ":", taint.Get("effect")),
      400);
}

std::string Placement::Key() const {
  std::string key = affinity_.Key();
  const auto append = [&key](const std::string& text) {
    absl::StrAppend(&key, text.size(), ":", text);
  };
  absl::StrAppend(&key, node_names_.size(), ";");
  for (const std::string& name : node_names_) append(name);
  for (const Toleration& each : tolerations_) {
    for (const std::string* part : {&each.key, &each.effect, &each.op, &each.value}) append(*part);
  }
  return key;
}

}  // namespace nodefit::workloads
