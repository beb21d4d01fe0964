#include "extender/steering/upkeep/status.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/cluster/objects.h"
#include "extender/cluster/steering_marks.h"
#include "extender/io/kube/lease.h"
#include "extender/steering/model/config_maps.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/documents.h"

namespace nodefit::steering {
namespace {

using doc::Value;

SteeringStatus::MarkedNode MarksOf(const Value& node) {
  SteeringStatus::MarkedNode marks{node["metadata"]["name"].text(), node["metadata"]["uid"].text()};
  for (const Value& label : node["metadata"]["labels"].members()) {
    if (cluster::IsSteeringLabel(label.key())) marks.labels.push_back(label.key());
  }
  for (const Value& taint : node["spec"]["taints"].items()) {
    const absl::string_view kind = cluster::KindOfOwnTaint(taint);
    if (kind.empty()) continue;
    marks.tainted = true;
    marks.is_starting = kind == cluster::kStarting;
  }
  return marks;
}

// One entry for each hash that is saved, on a node or named by a workload.
Value NeedsAsValue(const SteeringStatus& status) {
  struct Counts {
    int64_t fit = 0;
    int64_t unfit = 0;
    int64_t users = 0;
  };
  std::map<std::string, Counts> counts;
  for (const auto& [hash, saved] : status.state.needs()) counts.try_emplace(hash);
  for (const auto& [hash, users] : status.usage.users)
    counts[hash].users = static_cast<int64_t>(users);
  for (const SteeringStatus::MarkedNode& node : status.nodes) {
    for (const std::string& key : node.labels) {
      Counts& own = counts[std::string(cluster::HashInLabel(key))];
      ++(absl::StartsWith(key, cluster::kFitPrefix) ? own.fit : own.unfit);
    }
  }
  Value needs = Value::List();
  for (const auto& [hash, own] : counts) {
    if (!cluster::IsHash(hash)) continue;
    const SavedNeed* saved = status.state.Find(hash);
    needs.Append(Value::Map()
                     .SetText("hash", hash)
                     .SetText("phase", saved != nullptr ? NameOf(saved->phase) : "unsaved")
                     .Set("fitNodes", Value::Integer(own.fit))
                     .Set("unfitNodes", Value::Integer(own.unfit))
                     .Set("users", Value::Integer(own.users))
                     .SetText("strength", saved != nullptr ? NameOf(saved->need.strength) : "")
                     .Set("lapsed", Value::Bool(saved != nullptr && saved->lapsed))
                     .SetText("description", saved != nullptr ? saved->need.check->Describe() : "")
                     .SetText("image", saved != nullptr ? saved->need.image : "")
                     .SetText("namespace", saved != nullptr ? saved->ns : ""));
  }
  return needs;
}

}  // namespace

absl::StatusOr<SteeringStatus> SteeringStatus::Read(kube::ApiClient& api, const std::string& ns) {
  SteeringStatus status;
  NODEFIT_ASSIGN_OR_RETURN(status.leader, kube::ReadLeaseHolder(api, ns, kLeaseName));
  const matcher::FeaturePool pool;
  const auto add_config_map = [&](const Value& object) {
    const absl::Status read = PutConfigMap(object, pool, status.state);
    if (!read.ok()) status.problems.emplace_back(read.message());
    status.namespace_of_config_map[object["metadata"]["name"].text()] =
        object["metadata"]["namespace"].text();
  };
  NODEFIT_RETURN_IF_ERROR(
      doc::WithContext("cannot list ConfigMaps", api.List(StatePath(ns), add_config_map)));
  NODEFIT_ASSIGN_OR_RETURN(status.nodes, ReadNodes(api));
  NODEFIT_ASSIGN_OR_RETURN(status.usage, Usage::Read(api));
  return status;
}

absl::StatusOr<std::vector<SteeringStatus::MarkedNode>> SteeringStatus::ReadNodes(
    kube::ApiClient& api) {
  std::vector<MarkedNode> nodes;
  const auto add = [&nodes](const Value& node) { nodes.push_back(MarksOf(node)); };
  NODEFIT_RETURN_IF_ERROR(
      doc::WithContext("cannot list Nodes", api.List(cluster::kNodesPath, add)));
  return nodes;
}

Value SteeringStatus::AsValue() const {
  Value samples = Value::List();
  for (const auto& [kind, forecast] : state.forecasts()) {
    samples.Append(
        Value::Map()
            .SetText("pool", kind.pool)
            .SetText("instanceType", kind.instance_type)
            .SetText("node", forecast.sample->node.name)
            .Set("fits", Value::Strings({forecast.meets.begin(), forecast.meets.end()})));
  }
  Value gated = Value::List();
  for (const SteeredPod& each : usage.gated) {
    gated.Append(
        Value::Map()
            .SetText("namespace", each.pod.ns)
            .SetText("name", each.pod.name)
            .Set("ageSeconds", Value::Integer(absl::ToInt64Seconds(absl::Now() - each.pod.created)))
            .SetText("heldFor", each.condition));
  }
  std::vector<std::string> tainted;
  for (const MarkedNode& node : nodes) {
    if (node.tainted) tainted.push_back(node.name);
  }
  return Value::Map()
      .SetText("leader", leader)
      .Set("nodes", Value::Integer(static_cast<int64_t>(nodes.size())))
      .Set("taintedNodes", Value::Strings(tainted))
      .Set("needs", NeedsAsValue(*this))
      .Set("samples", std::move(samples))
      .Set("gatedPods", std::move(gated))
      .Set("problems", Value::Strings(problems));
}

}  // namespace nodefit::steering
