#include "extender/cli/rollout/status.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/digest.h"
#include "matcher/features/names.h"

namespace nodefit::reports {
namespace {

using Outcome = Gate::Result;
using Problems = std::vector<std::string>;

Gate GateOf(const char* name, const Problems& problems, std::string otherwise) {
  if (problems.empty()) return {name, Outcome::kGo, std::move(otherwise)};
  return {name, Outcome::kStop, absl::StrJoin(problems, "; ")};
}

void JudgeNodes(const Evidence& evidence, const Criteria& criteria, std::vector<Gate>& gates) {
  std::map<std::string, GroupStatus> pools;
  for (const auto& [group, status] : evidence.groups) {
    GroupStatus& pool = pools[group.first];
    pool.ready += status.ready;
    pool.reporting += status.reporting;
    pool.stale += status.stale;
  }
  Problems missing;
  Problems stale;
  int64_t ready = 0;
  int64_t reporting = 0;
  for (const auto& [name, pool] : pools) {
    ready += pool.ready;
    reporting += pool.reporting;
    if (pool.ready != 0 && static_cast<double>(pool.reporting) / static_cast<double>(pool.ready) <
                               criteria.min_reporting) {
      missing.push_back(absl::StrCat(name, ": reports are missing from ",
                                     pool.ready - pool.reporting, " of ", pool.ready,
                                     " Ready nodes"));
    }
    if (pool.stale != 0) stale.push_back(absl::StrCat(name, ": ", pool.stale, " stale node(s)"));
  }
  if (ready == 0) missing.emplace_back("no node is Ready");
  gates.push_back(
      GateOf("reports", missing, absl::StrCat(reporting, " of ", ready, " Ready nodes")));
  gates.push_back(GateOf("freshness", stale, "no report is stale"));
}

Gate JudgeIsolation(const Evidence& evidence, const Criteria& criteria) {
  constexpr const char* kName = "isolation";
  if (!evidence.state.ok()) {
    return {kName, Outcome::kUnknown, std::string(evidence.state.status().message())};
  }
  Problems problems;
  for (const auto& [name, pool] : *evidence.state) {
    if (!pool.isolated() || !Selects(criteria.pools, name)) continue;
    problems.push_back(absl::StrCat(name, ": isolated since ", pool.isolated_at));
  }
  for (const Replica& replica : evidence.replicas) {
    if (!replica.state_healthy) {
      problems.push_back(replica.name + " cannot read or write the state");
    } else if (replica.isolated_pools > 0 && evidence.state->empty()) {
      problems.push_back(replica.name + " isolates a pool that the state lacks; check --namespace");
    }
  }
  return GateOf(kName, problems, "no pool is isolated");
}

Gate JudgeFeatureGate(const std::vector<doctor::ComponentGate>& components) {
  constexpr const char* kName = "feature-gate";
  if (const std::string split = doctor::DescribeDisagreement(components); !split.empty()) {
    return {kName, Outcome::kStop, "NodeDeclaredFeatures is " + split};
  }
  const auto known = [](const doctor::ComponentGate& each) { return each.enabled.has_value(); };
  const auto first = std::find_if(components.begin(), components.end(), known);
  if (first == components.end()) return {kName, Outcome::kSkipped, "no component could be read"};
  return {kName, Outcome::kGo,
          absl::StrCat("NodeDeclaredFeatures is ", first->State(), " in the ",
                       std::count_if(components.begin(), components.end(), known), " of ",
                       components.size(), " components that could be read")};
}

// A gate that finds nothing wrong says "go" only if every replica has been heard.
Gate GivenReplicas(Gate gate, const std::vector<Replica>& replicas, Outcome if_none) {
  if (gate.result != Outcome::kGo) return gate;
  if (replicas.empty()) return {gate.name, if_none, "no replica was found; see --replica"};
  for (const Replica& replica : replicas) {
    if (replica.error.ok()) continue;
    return {gate.name, Outcome::kUnknown,
            absl::StrCat(replica.name, ": ", replica.error.message())};
  }
  return gate;
}

Gate JudgeConfigs(const std::vector<Replica>& replicas, const std::string& expected) {
  std::map<std::string, std::vector<std::string>> names;
  Problems problems;
  for (const Replica& replica : replicas) {
    if (!replica.error.ok()) continue;
    names[replica.fingerprint].push_back(replica.name);
    if (!replica.synced) problems.push_back(replica.name + " is not ready");
    if (!replica.config_valid) problems.push_back(replica.name + " has refused a new config");
  }
  for (const auto& [fingerprint, holders] : names) {
    if (names.size() == 1) break;
    problems.push_back(
        absl::StrCat("fingerprint ", fingerprint, " in ", absl::StrJoin(holders, ", ")));
  }
  // No stop, because a copy with another comment has another fingerprint.
  if (problems.empty() && !names.empty() && !expected.empty() && !names.contains(expected)) {
    return {"config", Outcome::kUnknown,
            absl::StrCat("the replicas have the fingerprint ", names.begin()->first,
                         " and --config has ", expected, ", so the modes shown may not be theirs")};
  }
  const std::string agreed = absl::StrCat(replicas.size(), " replica(s) with one fingerprint");
  return GivenReplicas(GateOf("config", problems, agreed), replicas, Outcome::kSkipped);
}

Gate JudgeLimit(const char* name, double value, double limit, const char* unit,
                const std::vector<Replica>& replicas) {
  if (limit < 0) return {name, Outcome::kSkipped, "no limit is set"};
  return GivenReplicas({name, value > limit ? Outcome::kStop : Outcome::kGo,
                        absl::StrCat(value, unit, "; the limit is ", limit)},
                       replicas, Outcome::kUnknown);
}

Gate JudgeLatency(double limit, const std::vector<Replica>& replicas) {
  std::optional<double> worst;
  for (const Replica& replica : replicas) worst = std::max(worst, replica.filter_p99_seconds);
  if (limit >= 0 && !worst)
    return {"latency", Outcome::kUnknown, "there was no filter call to measure"};
  return JudgeLimit("latency", worst.value_or(0), limit, " s bounds 99% of filter calls", replicas);
}

Gate JudgeProbes(const std::vector<Probe>& probes) {
  if (probes.empty()) return {"probe", Outcome::kSkipped, "see --probe"};
  Problems outcomes;
  bool failed = false;
  for (const Probe& probe : probes) {
    failed |= !probe.problem.empty();
    outcomes.push_back(absl::StrCat(probe.pool,
                                    probe.node.empty() ? ": not placed" : ": landed on ",
                                    probe.node, probe.problem.empty() ? "" : ": ", probe.problem));
  }
  return {"probe", failed ? Outcome::kStop : Outcome::kGo, absl::StrJoin(outcomes, "; ")};
}

}  // namespace

std::map<Group, GroupStatus> GroupsOf(const matcher::Snapshot& index,
                                      const std::vector<Replica>& replicas,
                                      const Criteria& criteria) {
  std::map<Group, GroupStatus> groups;
  matcher::ForEachSlot(index.Occupied(), [&](matcher::Slot slot) {
    const matcher::Node& node = index.node(slot);
    if (!Selects(criteria.pools, cluster::PoolOf(node))) return;
    GroupStatus& group = groups[Group(cluster::PoolOf(node), cluster::KubeletMinorOf(node))];
    ++group.nodes;
    if (!cluster::HasTrustFlag(node, "ready")) return;
    ++group.ready;
    const auto declared = node.features.Find(matcher::kDeclaredFeatures)->flags();
    if (declared.size() == 0) return;
    group.reporting += criteria.feature.empty() || Declares(node, criteria.feature) ? 1 : 0;
    group.stale += cluster::HasTrustFlag(node, "stale") ? 1 : 0;
    std::vector<std::string> names;
    names.reserve(declared.size());
    for (size_t i = 0; i < declared.size(); ++i) names.emplace_back(declared.name(i));
    FeatureSetCount& set = group.feature_sets[Sha256(absl::StrJoin(names, ",")).substr(0, 8)];
    set = {std::move(names), set.nodes + 1};
  });
  for (const Replica& replica : replicas) {
    for (const auto& [group, counts] : replica.rejections) {
      const bool any = counts.filter + counts.update + counts.audit > 0;
      if (!any || !Selects(criteria.pools, group.first)) continue;
      Rejections& sum = groups[group].rejections;
      sum = {sum.filter + counts.filter, sum.update + counts.update, sum.audit + counts.audit};
    }
  }
  return groups;
}

std::vector<Gate> JudgeGates(const Evidence& evidence, const Criteria& criteria) {
  double rejections = 0;
  for (const auto& [group, status] : evidence.groups) {
    rejections += status.rejections.filter + status.rejections.update + status.rejections.audit;
  }
  std::vector<Gate> gates;
  JudgeNodes(evidence, criteria, gates);
  gates.push_back(JudgeIsolation(evidence, criteria));
  gates.push_back(JudgeFeatureGate(evidence.components));
  gates.push_back(JudgeConfigs(evidence.replicas, criteria.fingerprint));
  gates.push_back(JudgeLimit("rejections", rejections, criteria.max_rejections,
                             " rejections, would-be ones included", evidence.replicas));
  gates.push_back(JudgeLatency(criteria.max_latency_seconds, evidence.replicas));
  gates.push_back(JudgeProbes(evidence.probes));
  return gates;
}

}  // namespace nodefit::reports
