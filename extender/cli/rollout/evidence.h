#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "extender/cli/rollout/session.h"
#include "extender/cli/rollout/status.h"

namespace nodefit::reports {

// Where evidence comes from, beside the cluster itself.
struct EvidenceSources {
  std::vector<std::string> replica_urls;  // Empty means the Pods that FindReplicas() finds.
  std::vector<doctor::Endpoint> components;
  absl::Duration window;  // See ReadReplicas().
  ProbeOptions probe;     // Without a feature, nothing is probed.
};

// Checks the names in `criteria`, then asks the cluster, the replicas and the probes.
absl::StatusOr<Evidence> GatherEvidence(const RolloutSession& session, const Criteria& criteria,
                                        const EvidenceSources& sources);

}  // namespace nodefit::reports
