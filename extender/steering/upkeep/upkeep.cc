#include "extender/steering/upkeep/upkeep.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/cluster/steering_marks.h"
#include "extender/steering/model/config_maps.h"
#include "extender/steering/model/labels.h"
#include "extender/steering/upkeep/status.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::steering {
namespace {

using MarkedNode = SteeringStatus::MarkedNode;

// Reports each write, and remembers the first that failed.
class UpkeepWrites {
 public:
  explicit UpkeepWrites(UpkeepLog log) : log_(log) {}

  // Returns whether it was made. An object that is gone or has changed is no failure.
  bool Note(const absl::Status& status, const std::string& what) {
    if (status.ok()) log_(what);
    conflicted_ |= absl::IsAborted(status);
    if (!absl::IsAborted(status) && !absl::IsNotFound(status))
      first_failure_.Update(doc::WithContext("not done: " + what, status));
    return status.ok();
  }

  bool conflicted() const { return conflicted_; }
  const absl::Status& first_failure() const { return first_failure_; }

 private:
  UpkeepLog log_;
  bool conflicted_ = false;
  absl::Status first_failure_;
};

// A pending Pod's forecast admits any node of the pool that is not labelled unfit, and nothing has
// judged this one.
NodeChange LiftingOfTaint(const MarkedNode& node, const Usage& usage) {
  NodeChange change{.node_uid = node.uid, .lifts_taint = true};
  for (const auto& [hash, users] : usage.users) {
    if (node.is_starting && cluster::IsHash(hash) &&
        std::ranges::count(node.labels, absl::StrCat(cluster::kFitPrefix, hash)) == 0) {
      change.labels[cluster::UnfitLabel(hash)] = "true";
    }
  }
  return change;
}

void RemoveLabelsExcept(const std::set<std::string>& hashes, const std::vector<MarkedNode>& nodes,
                        kube::ApiClient& api, UpkeepWrites& writes) {
  for (const MarkedNode& node : nodes) {
    NodeChange change{.node_uid = node.uid};
    for (const std::string& key : node.labels) {
      if (!hashes.contains(std::string(cluster::HashInLabel(key))))
        change.labels[key] = std::nullopt;
    }
    if (change.empty()) continue;
    writes.Note(ChangeNode(api, node.name, change),
                absl::StrCat("removed ", change.labels.size(), " label(s) from node ",
                             Printable(node.name)));
  }
}

}  // namespace

absl::Status ReleaseSteering(kube::ApiClient& api, UpkeepLog log) {
  constexpr int kMaxRounds = 10;
  for (int round = 0; round < kMaxRounds; ++round) {
    NODEFIT_ASSIGN_OR_RETURN(const Usage usage, Usage::Read(api));
    NODEFIT_ASSIGN_OR_RETURN(const std::vector<MarkedNode> nodes, SteeringStatus::ReadNodes(api));
    UpkeepWrites writes(log);
    for (const MarkedNode& node : nodes) {
      if (!node.tainted) continue;
      writes.Note(ChangeNode(api, node.name, LiftingOfTaint(node, usage)),
                  "lifted the taint of node " + Printable(node.name));
    }
    for (const SteeredPod& each : usage.gated) {
      const bool ungated =
          writes.Note(api.Do(UngateCall(each, {})).status(),
                      "ungated Pod " + Printable(each.pod.ns + "/" + each.pod.name));
      // The condition is only for people to read.
      if (ungated && !each.condition.empty()) api.Do(ClearConditionCall(each)).IgnoreError();
    }
    if (!writes.conflicted()) return writes.first_failure();
  }
  return absl::AbortedError("Pods or nodes keep changing; run this again");
}

absl::Status CleanSteering(kube::ApiClient& api, const std::string& ns, UpkeepLog log) {
  NODEFIT_ASSIGN_OR_RETURN(SteeringStatus status, SteeringStatus::Read(api, ns));
  UpkeepWrites writes(log);
  const auto namespace_of = [&status](const std::string& hash) {
    return status.namespace_of_config_map[ConfigMapName(hash)];
  };
  // A running webhook may be giving such a need to a new Pod. So it is withdrawn first, and the
  // Pods are listed again once those in flight have been stored.
  bool withdrew = false;
  for (auto [hash, saved] : status.state.needs()) {
    if (status.usage.users.contains(hash) || saved.phase > Phase::kReady) continue;
    saved.phase = Phase::kRetiring;
    withdrew |= writes.Note(api.Do(UpdateCall(namespace_of(hash), saved)).status(),
                            "withdrew need " + hash);
  }
  if (withdrew) {
    absl::SleepFor(absl::Seconds(3));
    NODEFIT_ASSIGN_OR_RETURN(status, SteeringStatus::Read(api, ns));
  }

  // Nobody can bring back a need that is being dropped, so its labels can go before its ConfigMap.
  // A leader does both by itself.
  std::set<std::string> kept;
  std::vector<kube::Call> deletions;
  for (const auto& [hash, users] : status.usage.users) kept.insert(hash);
  if (!status.leader.empty()) kept.emplace(cluster::HashInLabel(cluster::kSeenLabel));
  for (auto [hash, saved] : status.state.needs()) {
    if (saved.phase <= Phase::kReady) kept.insert(hash);
    if (kept.contains(hash)) continue;
    saved.phase = Phase::kDropping;
    const absl::StatusOr<doc::Value> stored = api.Do(UpdateCall(namespace_of(hash), saved));
    const bool has_leader = !status.leader.empty();
    if (!writes.Note(stored.status(),
                     absl::StrCat("dropped need ", hash,
                                  has_leader ? "; the leader is removing its labels" : "")) ||
        has_leader) {
      kept.insert(hash);
      continue;
    }
    deletions.push_back(DeleteCall(namespace_of(hash), ConfigMapName(hash),
                                   (*stored)["metadata"]["resourceVersion"].text()));
  }
  RemoveLabelsExcept(kept, status.nodes, api, writes);
  for (const kube::Call& call : deletions)
    writes.Note(api.Do(call).status(), "deleted " + call.path);
  return writes.first_failure();
}

}  // namespace nodefit::steering
