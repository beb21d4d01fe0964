#pragma once

#include <map>

#include "extender/decision/verdicts/node_groups.h"
#include "extender/io/metrics/registry.h"

namespace nodefit::decision {

// Labels: pool, kubelet_minor, stage (filter or update), mode (enforce or audit).
inline constexpr metrics::Family kPoolRejections = {
    "nodefit_pool_rejections_total",
    "Nodes that filter rejected, and updates that the webhook refused; under audit, would have."};

// One thread's counters of one stage. Finding a series in the registry takes a lock, so each is
// looked for once. Thread-compatible.
class PoolRejections {
 public:
  PoolRejections(metrics::Registry& registry, const char* stage)
      : registry_(registry), stage_(stage) {}

  // The series of both modes start at zero together, which lets increase() see the first rejection.
  void Add(const NodeGroup& group, bool enforced, size_t count) {
    auto found = counters_.find(group);
    if (found == counters_.end()) {
      if (counters_.size() >= metrics::Registry::kMaxSeries) counters_.clear();
      found = counters_.emplace(group, ByMode{Find(group, "audit"), Find(group, "enforce")}).first;
    }
    (enforced ? found->second.enforce : found->second.audit).Increment(static_cast<double>(count));
  }

 private:
  struct ByMode {
    metrics::Counter& audit;
    metrics::Counter& enforce;
  };

  metrics::Counter& Find(const NodeGroup& group, const char* mode) {
    return registry_.counter(kPoolRejections, {{"pool", group.pool},
                                               {"kubelet_minor", group.kubelet_minor},
                                               {"stage", stage_},
                                               {"mode", mode}});
  }

  metrics::Registry& registry_;
  const char* stage_;
  std::map<NodeGroup, ByMode> counters_;
};

}  // namespace nodefit::decision
