#pragma once

#include <atomic>

#include "extender/control/context.h"
#include "extender/control/write_log.h"
#include "extender/examiner/job.h"
#include "extender/examiner/layers/layer_cache.h"
#include "extender/io/system/failure_monitor.h"
#include "extender/registry/oci/access.h"

namespace nodefit::examiner {

// Carries jobs out. Thread-safe.
class Workshop {
 public:
  // More than this of layers that are not cached makes an image *large*. So does being slow.
  static constexpr uint64_t kLargeBytes = uint64_t{512} << 20;

  // The arguments must outlive it.
  Workshop(const control::Context& context, const oci::Access& access, LayerCache& cache);

  JobResult Run(const Job& job);
  bool reads_large_image() const { return reads_large_image_; }
  control::WriteLog& writes() { return writes_; }

 private:
  class Visit;

  void Count(const metrics::Family& family, const char* result);

  const control::Context context_;
  const oci::Access& access_;
  LayerCache& cache_;
  control::WriteLog writes_;
  metrics::Counter& layer_bytes_;
  metrics::Counter& withdrawals_;
  FailureMonitor look_up_failures_;
  std::atomic<bool> reads_large_image_ = false;
};

}  // namespace nodefit::examiner
