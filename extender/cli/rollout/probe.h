#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/cli/rollout/session.h"

namespace nodefit::reports {

struct ProbeOptions {
  std::string feature;
  std::string image;
  std::string ns;         // Empty means the kubeconfig's.
  std::string scheduler;  // Empty means the first that the config serves.
  absl::Duration timeout;
};

struct Probe {
  std::string pool;
  std::string node;     // Empty if the Pod was not bound.
  std::string problem;  // Empty if it landed on a node that freshly declares the feature.
};

// Has the real scheduler place one Pod that needs the feature in each pool, then removes them,
// even after SIGINT or SIGTERM. A Pod that could not be removed is an error that names it.
absl::StatusOr<std::vector<Probe>> RunProbes(const RolloutSession& session,
                                             const std::vector<std::string>& pools,
                                             const ProbeOptions& options);

}  // namespace nodefit::reports
