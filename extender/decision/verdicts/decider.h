#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "extender/decision/eligibility/eligibility_cache.h"
#include "extender/decision/verdicts/decision.h"
#include "extender/decision/verdicts/slow_lane.h"
#include "matcher/index/verdict_cache.h"

namespace nodefit::decision {

// The second step of the decision: from a Pod's needs to a verdict for each node. It owns cached
// verdicts, so each thread has its own. Thread-compatible.
class Decider {
 public:
  // With a `slow_lane`, one call takes at most kStepsPerCall and leaves the rest to it. Without,
  // every need is evaluated to its end on the spot.
  explicit Decider(SlowLane* slow_lane = nullptr,
                   size_t cache_bytes = matcher::VerdictCache::kUsualBytes)
      : slow_lane_(slow_lane), cache_(cache_bytes) {}

  // REQUIRES: the views of all calls come from one cluster::Source.
  Decision Decide(const std::string& ns, PodNeeds needs, const cluster::View& view);

  // Both steps at once.
  Decision Decide(const Pod& pod, const cluster::View& view, images::ImageSource& images,
                  Tags tags = Tags::kAsCached) {
    return Decide(pod.ns, NeedsOf(pod, view, images, tags), view);
  }

  // Holds a Pod that awaits a profile, unless that could not tell its eligible nodes apart.
  // Decide() begins with this.
  void HoldForProfile(PodNeeds& needs, const cluster::View& view);

  // The verdicts on one check of the namespace `ns`, with a budget of its own. They are valid until
  // this is asked about that check again.
  std::shared_ptr<const matcher::VerdictTable> VerdictsOf(const std::string& ns,
                                                          const matcher::CheckPtr& check,
                                                          const cluster::View& view) {
    Budget budget{ns};
    return Verdicts(check, view, budget);
  }

  // How many verdict tables were up to date, needed some nodes evaluated, and needed all.
  struct CacheUse {
    uint64_t hits = 0;
    uint64_t updates = 0;
    uint64_t misses = 0;
  };
  // For a caller that goes by an earlier decision.
  void CountReuse(const Decision& decision) { cache_use_.hits += decision.needs().needs.size(); }
  CacheUse TakeCacheUse() { return std::exchange(cache_use_, {}); }
  const EligibilityCache& eligibility() const { return eligibility_; }

 private:
  // What is left to one call, over all of the Pod's needs.
  struct Budget {
    const std::string& ns;
    int64_t steps = kStepsPerCall;
    int slow_jobs = kSlowJobsPerCall;
    bool awaits_slow_lane = false;
  };

  std::shared_ptr<const matcher::VerdictTable> Verdicts(const matcher::CheckPtr& check,
                                                        const cluster::View& view, Budget& budget);

  SlowLane* slow_lane_;
  matcher::VerdictCache cache_;
  EligibilityCache eligibility_;
  NodeGroups groups_;
  CacheUse cache_use_;
};

}  // namespace nodefit::decision
