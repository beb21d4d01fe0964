#pragma once

// The evidence for a rollout, and the gates that judge it. No I/O.

#include <map>
#include <string>
#include <vector>

#include "extender/cli/doctor/feature_gate.h"
#include "extender/cli/rollout/probe.h"
#include "extender/cli/rollout/replicas.h"
#include "extender/cluster/view.h"
#include "extender/rollout/state.h"

namespace nodefit::reports {

struct Criteria {
  std::vector<std::string> pools;  // Empty means all.
  std::string feature;             // What a node must declare to be reporting; empty means any.
  double min_reporting = 1;        // Of each pool's Ready nodes.
  std::string fingerprint;         // Of the config that the replicas should have; empty means any.
  // Negative for no limit.
  double max_rejections = -1;
  double max_latency_seconds = -1;
};

struct FeatureSetCount {
  std::vector<std::string> features;
  int64_t nodes = 0;
};

// Nodes that are not Ready count only in `nodes`.
struct GroupStatus {
  int64_t nodes = 0;
  int64_t ready = 0;
  int64_t reporting = 0;
  int64_t stale = 0;
  std::map<std::string, FeatureSetCount> feature_sets;  // By digest.
  Rejections rejections;
};

struct Evidence {
  std::map<Group, GroupStatus> groups;
  absl::StatusOr<rollout::State> state;
  std::vector<Replica> replicas;
  std::vector<doctor::ComponentGate> components;
  std::vector<Probe> probes;
};

struct Gate {
  // A gate is skipped when it was not asked for, or has nothing to judge.
  enum class Result { kGo, kSkipped, kUnknown, kStop };

  std::string name;
  Result result;
  std::string detail;
};

std::map<Group, GroupStatus> GroupsOf(const matcher::Snapshot& index,
                                      const std::vector<Replica>& replicas,
                                      const Criteria& criteria);

std::vector<Gate> JudgeGates(const Evidence& evidence, const Criteria& criteria);

}  // namespace nodefit::reports
