#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "extender/control/controller.h"
#include "extender/control/write_log.h"
#include "extender/io/kube/config_map.h"
#include "extender/repair/cluster_calls.h"
#include "extender/repair/pod_watch.h"

namespace nodefit::repair {

// Tells of each crash that points at its node, and evicts the Pod where Decide() allows. Every
// replica does so; the ledger and the eviction's preconditions keep them from doing it twice.
class Repairer : public control::Controller {
 public:
  // `ns` is that of the ledger.
  Repairer(const control::Context& context, PodWatch& pods, control::WriteLog& writes,
           const std::string& ns);

 private:
  // What is remembered of a Pod from one pass to the next.
  struct Notes {
    std::string cause;
    absl::Time since;  // When it was first diagnosed with that cause.
    // After calls that ended with the Pod staying, none is made until `next_call`.
    std::optional<Outcome> outcome_of_calls;
    std::string detail;
    absl::Time next_call = absl::InfinitePast();
    int setbacks = 0;
    bool is_evicted = false;
    bool is_counted = false;
  };

  absl::Duration Reconcile() override;
  void PutInTurn(std::vector<Diagnosis>& diagnoses) const;
  Outcome Treat(Diagnosis& diagnosis, Notes& notes, const cluster::View& view);
  Outcome TryToEvict(Diagnosis& diagnosis, Notes& notes, const cluster::View& view);
  absl::StatusOr<Ruling> EnterInLedger(const Case& crash, const config::Config& config);
  void Tell(const Diagnosis& diagnosis, const char* reason, const std::string& subject,
            const std::string& message);
  void WakeBy(absl::Time time) { wake_at_ = std::min(wake_at_, time); }

  const control::Context context_;
  PodWatch& pods_;
  control::WriteLog& writes_;
  const kube::ConfigMap ledger_map_;
  const ClusterCalls calls_;
  control::WorkQueue::Lane& workload_lane_;
  control::WriteLog evictions_;
  metrics::Counter& crashes_;
  std::map<std::string, metrics::Gauge*> staying_;  // By the outcome's name.

  decision::Decider decider_;
  decision::EligibilityCache eligibility_;
  Ledger ledger_;                       // As it was last read.
  std::map<std::string, Notes> notes_;  // By uid.
  // Until when a workload is not told the same again, which spares the call that finds it.
  std::map<std::string, absl::Time> told_until_;
  absl::Time next_pass_ = absl::InfinitePast();
  absl::Time wake_at_;  // By the wall clock.
};

}  // namespace nodefit::repair
