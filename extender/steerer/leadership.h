#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "extender/controllers/context.h"
#include "extender/kube/lease.h"
#include "extender/steerer/metrics.h"

namespace nodefit::steerer {

// Competes with the other replicas for steering's Lease. Thread-safe.
class Leadership {
 public:
  Leadership(const controllers::Context& context, const std::string& ns, Metrics& metrics);
  // REQUIRES: the queue has stopped.
  ~Leadership() { lease_.Release(); }

  // Turns false well before another replica may take over, even if this one cannot tell that it
  // has.
  bool leads() const;

 private:
  absl::Duration Renew();

  const std::atomic<bool>& stopping_;
  Metrics& metrics_;
  const absl::Duration duration_;
  kube::Lease lease_;
  bool led_ = false;
  std::atomic<int64_t> leads_until_micros_ = 0;
};

}  // namespace nodefit::steerer
