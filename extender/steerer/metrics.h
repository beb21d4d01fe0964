#pragma once

#include <atomic>

#include "absl/status/status.h"
#include "extender/metrics/registry.h"

namespace nodefit::steerer {

// Counts one kind of write, and logs its failure whenever the cause changes. Thread-safe.
class WriteLog {
 public:
  WriteLog(metrics::Registry& registry, const char* kind);

  // Returns false if the write should be tried again. It need not be if the object is gone, or has
  // changed, which its watch will report.
  bool Note(const absl::Status& status);

 private:
  const char* kind_;
  metrics::Counter& written_;
  metrics::Counter& conflicts_;
  metrics::Counter& failed_;
  std::atomic<absl::StatusCode> last_failure_ = absl::StatusCode::kOk;
};

// They exist while steering is off too, so that one dashboard serves both modes.
struct Metrics {
  explicit Metrics(metrics::Registry& registry);

  metrics::Gauge& leader;
  metrics::Gauge& needs;
  metrics::Gauge& outdated_nodes;
  metrics::Gauge& waiting_pods;
  metrics::Gauge& held_pods;
  metrics::Gauge& longest_wait;
  metrics::Counter& wrong_forecasts;
  metrics::Counter& needs_left_out;
  metrics::Counter& samples_left_out;
  WriteLog lease_writes;
  WriteLog state_writes;
  WriteLog node_writes;
  WriteLog gate_writes;
  WriteLog condition_writes;
};

}  // namespace nodefit::steerer
