#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "extender/control/controller.h"
#include "extender/control/write_log.h"
#include "extender/io/kube/lease.h"

namespace nodefit::control {

// Competes with the other replicas for a Lease, and releases it when it is destroyed. Thread-safe.
class Leadership : public Controller {
 public:
  struct Options {
    const char* lane;
    std::string ns;
    std::string name;
    absl::Duration duration;
    metrics::Gauge& leading;
    WriteLog& writes;
  };

  Leadership(const Context& context, const Options& options);
  ~Leadership() override { lease_.Release(); }

  // Turns false well before another replica may take over, even if this one cannot tell that it
  // has.
  bool leads() const;
  Signal& changed() { return changed_; }
  // See kube::Lease.
  absl::Time vacant_since() const;

 private:
  absl::Duration Reconcile() override;
  void Renew();

  const Context context_;
  const Options options_;
  kube::Lease lease_;
  Signal changed_;
  absl::Time next_renewal_ = absl::InfinitePast();
  bool led_ = false;
  std::atomic<int64_t> leads_until_micros_ = 0;
  mutable Mutex mutex_;
  absl::Time vacant_since_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();
};

}  // namespace nodefit::control
