#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "extender/cluster/view.h"
#include "extender/images/image_source.h"
#include "extender/policy/annotations.h"
#include "extender/policy/decision.h"
#include "extender/policy/pod.h"
#include "extender/policy/slow_lane.h"

namespace nodefit::policy {

// Makes the one decision that the verbs, the webhook and the commands all ask for. It owns cached
// verdicts, so each thread has its own. Thread-compatible.
class Decider {
 public:
  // Without a `slow_lane`, a costly spec is evaluated to its end on the spot.
  explicit Decider(images::ImageSource& images, SlowLane* slow_lane = nullptr)
      : images_(images), slow_lane_(slow_lane) {}

  // Never waits for the network; it starts the look-ups that it misses.
  // REQUIRES: the views of all calls come from one cluster::Source.
  Decision Decide(const Pod& pod, const cluster::View& view);

  // How many verdict tables were up to date, needed some nodes evaluated, and needed all.
  struct CacheUse {
    uint64_t hits = 0;
    uint64_t updates = 0;
    uint64_t misses = 0;
  };
  CacheUse TakeCacheUse() { return std::exchange(cache_use_, {}); }

 private:
  class Builder;

  std::shared_ptr<const matcher::VerdictTable> Verdicts(const CheckPtr& check,
                                                        const cluster::View& view);

  images::ImageSource& images_;
  SlowLane* slow_lane_;
  matcher::VerdictCache cache_;
  CacheUse cache_use_;
};

// Starts the look-ups that deciding on `pod` will need.
void Prefetch(const Pod& pod, const config::Config& config, images::ImageSource& images);

}  // namespace nodefit::policy
