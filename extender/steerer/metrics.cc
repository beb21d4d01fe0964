#include "extender/steerer/metrics.h"

#include "extender/base/log.h"
#include "extender/metrics/limits.h"

namespace nodefit::steerer {
namespace {

constexpr metrics::Family kWrites = {"nodefit_steering_writes_total",
                                     "Steering's writes to the API server."};
constexpr metrics::Family kGatedPods = {"nodefit_steering_gated_pods",
                                        "Pods that have nodefit's scheduling gate."};

}  // namespace

WriteLog::WriteLog(metrics::Registry& registry, const char* kind)
    : kind_(kind),
      written_(registry.counter(kWrites, {{"kind", kind}, {"result", "written"}})),
      conflicts_(registry.counter(kWrites, {{"kind", kind}, {"result", "conflict"}})),
      failed_(registry.counter(kWrites, {{"kind", kind}, {"result", "failed"}})) {}

bool WriteLog::Note(const absl::Status& status) {
  if (absl::IsCancelled(status)) return true;
  if (status.ok() || absl::IsAborted(status) || absl::IsNotFound(status)) {
    (status.ok() ? written_ : conflicts_).Increment();
    if (status.ok()) last_failure_ = status.code();
    return true;
  }
  failed_.Increment();
  if (last_failure_.exchange(status.code()) != status.code()) {
    Log(LogLevel::kWarning, "steering cannot write",
        {{"kind", kind_}, {"error", status.message()}});
  }
  return false;
}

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
      lease_writes(registry, "lease"),
      state_writes(registry, "state"),
      node_writes(registry, "node"),
      gate_writes(registry, "gate"),
      condition_writes(registry, "condition") {}

}  // namespace nodefit::steerer
