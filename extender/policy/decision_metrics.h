#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "extender/metrics/registry.h"
#include "extender/policy/decider.h"

namespace nodefit::policy {

// Labels: pool, kubelet_minor, stage (filter or update), mode (enforce or audit).
inline constexpr metrics::Family kPoolRejections = {
    "nodefit_pool_rejections_total",
    "Nodes that filter rejected, and updates that the webhook refused; under audit, would have."};

// Counts one thread's decisions. Thread-compatible.
class DecisionMetrics {
 public:
  explicit DecisionMetrics(metrics::Registry& registry);

  // `slots` are those of the offered nodes; they may be left out if all fit.
  void CountFilter(const Decision& decision, const std::vector<Slot>& slots, size_t passed);
  void CountCacheUse(const Decider::CacheUse& use);

 private:
  using ByMode = std::array<metrics::Counter*, 2>;  // Audit, then enforce.

  void CountRejections(const Decision& decision, const std::vector<Slot>& slots, size_t passed);
  void CountNodes(const Decision& decision, const matcher::Bitmap& unfit, size_t mode);
  const ByMode& PoolCounters(const std::string& group);

  metrics::Registry& registry_;
  metrics::Counter& exempt_;
  metrics::Counter& all_fit_;
  metrics::Counter& some_fit_;
  metrics::Counter& none_fit_;
  metrics::Counter& audited_;
  metrics::Counter& cache_hits_;
  metrics::Counter& cache_updates_;
  metrics::Counter& cache_misses_;
  std::array<ByMode, kReasonNames.size()> rejections_;
  std::map<std::string, metrics::Counter*> unchecked_;
  absl::flat_hash_map<std::string, ByMode> pools_;
};

}  // namespace nodefit::policy
