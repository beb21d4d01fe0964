#pragma once

// What would break if some pools stopped declaring a feature.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/cli/rollout/session.h"

namespace nodefit::reports {

struct Amounts {
  double cpu = 0;  // In cores.
  double memory_bytes = 0;
};

struct Capacity {
  int64_t nodes = 0;
  Amounts allocatable;
};

struct Dependent {
  std::string ns;
  std::string name;
  std::string workload;
  std::string node;  // Empty while it is pending.
  std::string pool;
  std::string cause;
  // It is on a node that would lose the feature, or may yet be placed on one.
  bool blocks = false;
};

struct RollbackQuestion {
  std::string feature;
  std::vector<std::string> pools;  // Those that would lose it; empty means all.
  bool skip_images = false;
};

struct RollbackReport {
  std::vector<Dependent> dependents;
  Amounts requested;  // By the dependents.
  // Of the nodes that can take a dependent Pod: Ready, fresh, not cordoned and not isolated.
  Capacity present;
  Capacity remaining;
  // Images of Pods at risk whose specs could not be looked up, each with the cause.
  std::map<std::string, std::string> unchecked;
};

absl::StatusOr<RollbackReport> AssessRollback(const RolloutSession& session,
                                              const RollbackQuestion& question);

}  // namespace nodefit::reports
