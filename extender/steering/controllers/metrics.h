#pragma once

#include "extender/control/write_log.h"
#include "extender/io/metrics/registry.h"

namespace nodefit::steering {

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
  control::WriteLog lease_writes;
  control::WriteLog state_writes;
  control::WriteLog node_writes;
  control::WriteLog gate_writes;
  control::WriteLog condition_writes;
  control::WriteLog eviction_writes;
};

}  // namespace nodefit::steering
