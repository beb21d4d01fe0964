#include "extender/steering/controllers/metrics.h"

#include "extender/io/metrics/limits.h"

namespace nodefit::steering {
namespace {

constexpr metrics::Family kWrites = {"nodefit_steering_writes_total",
                                     "Steering's writes to the API server."};
constexpr metrics::Family kGatedPods = {"nodefit_steering_gated_pods",
                                        "Pods that have nodefit's scheduling gate."};

control::WriteLog WritesOf(metrics::Registry& registry, const char* kind) {
  return {registry, kWrites, {{"kind", kind}}, "steering cannot write"};
}

}  // namespace

Metrics::Metrics(metrics::Registry& registry)
    : leader(registry.gauge(
          {"nodefit_steering_leader", "1 while this replica holds steering's Lease."})),
      needs(registry.gauge({"nodefit_steering_needs", "Needs that nodes are labelled for."})),
      outdated_nodes(registry.gauge(
          {"nodefit_steering_outdated_nodes", "Nodes whose labels or taint wait for a patch."})),
      waiting_pods(registry.gauge(kGatedPods, {{"state", "waiting"}})),
      held_pods(registry.gauge(kGatedPods, {{"state", "held"}})),
      longest_wait(registry.gauge({"nodefit_steering_longest_wait_seconds",
                                   "The longest that a gated Pod has been waiting for nodefit."})),
      wrong_forecasts(
          registry.counter({"nodefit_steering_wrong_forecasts_total",
                            "New nodes that lack what their pool was expected to have."})),
      needs_left_out(metrics::LimitsReached(registry, "steering_needs")),
      samples_left_out(metrics::LimitsReached(registry, "steering_samples")),
      lease_writes(WritesOf(registry, "lease")),
      state_writes(WritesOf(registry, "state")),
      node_writes(WritesOf(registry, "node")),
      gate_writes(WritesOf(registry, "gate")),
      condition_writes(WritesOf(registry, "condition")),
      eviction_writes(WritesOf(registry, "eviction")) {}

}  // namespace nodefit::steering
