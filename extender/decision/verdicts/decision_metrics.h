#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "extender/decision/verdicts/decider.h"
#include "extender/decision/verdicts/pool_rejections.h"
#include "extender/io/metrics/registry.h"

namespace nodefit::decision {

// Counts the images that a Pod is let through with, although their look-up failed. Thread-safe.
class UncheckedImages {
 public:
  explicit UncheckedImages(metrics::Registry& registry);
  void Count(const PodNeeds& needs) const;

 private:
  std::map<std::string, metrics::Counter*> by_cause_;
};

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

  metrics::Counter& exempt_;
  metrics::Counter& all_fit_;
  metrics::Counter& some_fit_;
  metrics::Counter& none_fit_;
  metrics::Counter& audited_;
  metrics::Counter& cache_hits_;
  metrics::Counter& cache_updates_;
  metrics::Counter& cache_misses_;
  std::array<ByMode, matcher::kReasonNames.size()> rejections_;
  UncheckedImages unchecked_;
  PoolRejections pools_;
};

}  // namespace nodefit::decision
