#include "extender/decision/eligibility/placement.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/allocatable.h"
#include "extender/cluster/view.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"

namespace nodefit::decision {
namespace {

// As the scheduler reads the values of Gt and Lt: no plus sign, leading zero or space.
std::optional<int64_t> CanonicalInteger(absl::string_view text) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || absl::StrCat(number) != text) return std::nullopt;
  return number;
}

size_t CountTaints(const matcher::Feature* taints) {
  return taints != nullptr ? taints->instance_count() : 0;
}

}  // namespace

Placement::Placement(const PlacementSpec& spec) : awaits_admission_(spec.awaits_admission) {
  if (spec.json.empty()) return;
  const doc::Value fields = doc::ParseJson(spec.json).value_or(doc::Value());
  if (!spec.pinned_to.empty()) node_names_ = {spec.pinned_to};
  affinity_ = NodeAffinity::Of(fields);
  if (!fields["steered"].is_null()) affinity_.Remove(ReadAlternatives(fields["steered"].text()));
  requests_ = RequestsOf(fields);
  requests_["pods"] = 1;
  ReadTolerations(spec, fields);
  for (const doc::Value& each : fields["topologySpreadConstraints"].items()) {
    if (each["whenUnsatisfiable"].text() != "DoNotSchedule") continue;
    spreads_.push_back({each["topologyKey"].text(), each["nodeAffinityPolicy"].text() != "Ignore",
                        each["nodeTaintsPolicy"].text() == "Honor"});
  }
  cost_ = tolerations_.size() + requests_.size() + affinity_.CountComparisons();
}

void Placement::ReadTolerations(const PlacementSpec& spec, const doc::Value& fields) {
  tolerations_ = {{"node.kubernetes.io/not-ready", "NoExecute"},
                  {"node.kubernetes.io/unreachable", "NoExecute"}};
  for (const doc::Value& each : fields["tolerations"].items()) {
    tolerations_.push_back(
        {each["key"].text(), each["effect"].text(), each["operator"].text(), each["value"].text()});
  }
  if (spec.one_per_node) {
    for (const char* state : {"disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"})
      tolerations_.push_back({absl::StrCat("node.kubernetes.io/", state), "NoSchedule"});
    if (fields["hostNetwork"].AsBool() == true)
      tolerations_.push_back({"node.kubernetes.io/network-unavailable", "NoSchedule"});
  }
  // Such a Pod goes straight to the kubelet, which minds only the taints that evict.
  if (!spec.pinned_to.empty()) tolerations_.push_back({"", "NoSchedule"});
}

Placement Placement::OnNodes(std::set<std::string> names) {
  Placement placement;
  placement.node_names_ = std::move(names);
  return placement;
}

bool Placement::Toleration::Covers(const matcher::Feature::Elements& taint) const {
  if (!key.empty() && key != taint.Get("key")) return false;
  if (!effect.empty() && effect != taint.Get("effect")) return false;
  if (op == "Exists") return true;
  if (op.empty() || op == "Equal") return value == taint.Get("value");
  const std::optional<int64_t> has = CanonicalInteger(taint.Get("value"));
  const std::optional<int64_t> bound = CanonicalInteger(value);
  return has && bound && ((op == "Gt" && *has > *bound) || (op == "Lt" && *has < *bound));
}

bool Placement::ToleratesByItself(const matcher::Feature::Elements& taint) const {
  return std::any_of(tolerations_.begin(), tolerations_.end(),
                     [&](const Toleration& each) { return each.Covers(taint); });
}

bool Placement::IsLeftToPlugin(const matcher::Feature::Elements& taint) const {
  return awaits_admission_ && taint.Get("effect") == "NoSchedule" &&
         IsExtendedResource(taint.Get("key")) && requests_.contains(taint.Get("key"));
}

Placement::Obstacle Placement::FirstTaint(const matcher::Node& node) const {
  const matcher::Feature* taints = node.features.Find(cluster::kTaintsFeature);
  for (size_t i = 0; i < CountTaints(taints); ++i) {
    const matcher::Feature::Elements taint = taints->instance(i);
    if (!ToleratesByItself(taint) && !IsLeftToPlugin(taint))
      return {.rule = Rule::kTaint, .taint = i};
  }
  return {Rule::kNone};
}

Placement::Obstacle Placement::FirstObstacle(const matcher::Node& node) const {
  if (!node_names_.empty() && !node_names_.contains(node.name)) return {Rule::kNodeName};
  if (!affinity_.SelectorAllows(node)) return {Rule::kSelector};
  if (!affinity_.TermsAllow(node)) return {Rule::kAffinity};
  for (const auto& [resource, amount] : requests_) {
    if (!cluster::MayHold(node, resource, amount)) return {Rule::kRequest, resource};
  }
  return FirstTaint(node);
}

bool Placement::Selects(const matcher::Node& node) const {
  const Rule rule = FirstObstacle(node).rule;
  return rule != Rule::kNodeName && rule != Rule::kSelector && rule != Rule::kAffinity;
}

bool Placement::ToleratesAllOf(const matcher::Node& node) const {
  return FirstTaint(node).rule == Rule::kNone;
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
  if (obstacle.rule == Rule::kRequest)
    return "too little allocatable " + Printable(obstacle.resource, 400);
  const matcher::Feature::Elements taint =
      node.features.Find(cluster::kTaintsFeature)->instance(obstacle.taint);
  if (taint.Get("key") == cluster::kCordonTaint) return "a cordon";
  return Printable(
      absl::StrCat("the taint ", taint.Get("key"), taint.Get("value").empty() ? "" : "=",
                   taint.Get("value"), ":", taint.Get("effect")),
      400);
}

std::string Placement::TaintLeftToPlugin(const matcher::Node& node) const {
  const matcher::Feature* taints = node.features.Find(cluster::kTaintsFeature);
  for (size_t i = 0; i < CountTaints(taints); ++i) {
    const matcher::Feature::Elements taint = taints->instance(i);
    if (IsLeftToPlugin(taint) && !ToleratesByItself(taint)) return std::string(taint.Get("key"));
  }
  return "";
}

}  // namespace nodefit::decision
