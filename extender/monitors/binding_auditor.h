#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "extender/control/controller.h"
#include "extender/decision/verdicts/decider.h"

namespace nodefit::monitors {

// Warns, with an Event, each Pod that went to a node that does not fit it, because Audit mode let
// it, steering missed it, or one of its images could not be looked up. A Pod of the last kind is
// parked until that look-up succeeds, or the Pod is gone.
class BindingAuditor : public control::Controller {
 public:
  static constexpr size_t kMaxUnaudited = 10'000;
  static constexpr size_t kMaxParked = 10'000;
  // Anybody may make these claims, so they cannot take the places of Pods that are known to exist.
  static constexpr size_t kMaxClaims = 1000;

  explicit BindingAuditor(const control::Context& context);

  void Pending(const control::PendingPod& pending) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

  // The webhook has let a Pod with a nodeName pass without knowing all its images. Only the name,
  // namespace and uid are used, to read the Pod from the API server. Thread-safe.
  void AdmittedUnchecked(const decision::Pod& claimed);
  // For a Pod that the API server has listed. Thread-safe.
  void WentUnchecked(decision::Pod pod) { Enqueue(std::move(pod), /*went_unchecked=*/true); }

 private:
  struct Watched {
    decision::Pod pod;
    absl::Time since;  // When it was first seen pending.
    // Steering has left no mark on it, as when the webhook is out of reach.
    bool is_unsteered = false;
  };
  struct Parked {
    decision::Pod pod;
    bool went_unchecked;
    absl::Time since;
    absl::Time next_roll_call;  // When to ask whether it still exists.
  };

  // The Pod as the API server has it, or null if it is gone or has no node.
  absl::StatusOr<doc::Value> ReadBound(const decision::Pod& pod);
  void Enqueue(decision::Pod pod, bool went_unchecked);
  // Returns false if it could not tell yet.
  bool Audit(const decision::Pod& pod, bool went_unchecked);
  void Park(const decision::Pod& pod, bool went_unchecked);
  // Looks after the parked Pods.
  absl::Duration Reconcile() override;
  void CallTheRoll(absl::Time now);

  const control::Context context_;
  metrics::Counter& audited_unfit_;
  metrics::Counter& unchecked_unfit_;
  metrics::Counter& given_up_;
  control::WorkQueue::Lane& claims_lane_;
  // Only the watch uses these two.
  absl::flat_hash_map<std::string, Watched> pending_;  // By uid.
  decision::Decider watch_decider_;
  std::atomic<size_t> unaudited_ = 0;
  std::atomic<size_t> claims_ = 0;
  std::atomic<uint64_t> tasks_ = 0;  // For keys, so that no task replaces another.

  // Only the tasks of lane() use these.
  decision::Decider decider_;
  absl::flat_hash_map<std::string, Parked> parked_;  // By uid.
  uint64_t reviewed_generation_ = 0;
  absl::Time next_review_;
  absl::Time next_look_;
};

}  // namespace nodefit::monitors
