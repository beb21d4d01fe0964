#include "extender/cli/rollout/evidence.h"

#include <optional>

#include "absl/status/status.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"

namespace nodefit::reports {

absl::StatusOr<Evidence> GatherEvidence(const RolloutSession& session, const Criteria& criteria,
                                        const EvidenceSources& sources) {
  NODEFIT_RETURN_IF_ERROR(CheckPools(criteria.pools, *session.view));
  // No error: a pool may be scaled to zero.
  for (const auto& [pool, mode] : session.view->config->rollout.pool_modes) {
    const absl::Status known = CheckPools({pool}, *session.view);
    if (pool == "*" || known.ok()) continue;
    Log(LogLevel::kWarning, "rollout.poolModes names a pool without nodes",
        {{"error", known.message()}});
  }
  for (const std::string& feature : {criteria.feature, sources.probe.feature}) {
    if (feature.empty()) continue;
    NODEFIT_RETURN_IF_ERROR(CheckFeature(feature, *session.view));
  }
  const matcher::Snapshot& index = *session.view->index;
  std::vector<doctor::Endpoint> endpoints;
  endpoints.reserve(sources.replica_urls.size());
  for (const std::string& url : sources.replica_urls)
    endpoints.push_back(doctor::Endpoint::FromUser(url, url));
  if (endpoints.empty()) {
    NODEFIT_ASSIGN_OR_RETURN(endpoints, FindReplicas(session.api()));
  }
  Evidence evidence;
  // Before the probes, whose own rejections should not count.
  evidence.replicas = ReadReplicas(session.api(), endpoints, sources.window);
  evidence.groups = GroupsOf(index, evidence.replicas, criteria);
  evidence.components = doctor::ReadGates(session.api(), index, criteria.pools, sources.components);
  const absl::StatusOr<rollout::StateStore::Stored> stored = session.store.Read();
  evidence.state = stored.ok() ? absl::StatusOr<rollout::State>(stored->state) : stored.status();
  if (!sources.probe.feature.empty()) {
    const auto pools = criteria.pools.empty() ? PoolNames(index) : criteria.pools;
    const std::optional<double> calls = CountFilterCalls(session.api(), endpoints);
    NODEFIT_ASSIGN_OR_RETURN(evidence.probes, RunProbes(session, pools, sources.probe));
    // Once a whole pool has the feature, a scheduler without nodefit would place a probe as well.
    const bool bypassed = calls && calls == CountFilterCalls(session.api(), endpoints);
    for (Probe& probe : evidence.probes) {
      if (bypassed && probe.problem.empty()) probe.problem = "its scheduler did not call nodefit";
    }
  }
  return evidence;
}

}  // namespace nodefit::reports
