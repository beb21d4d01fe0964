#pragma once

#include <optional>
#include <string>

#include "extender/decision/verdicts/decision_metrics.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/need_intake.h"
#include "extender/steering/controllers/pod_set.h"
#include "extender/steering/model/demand.h"

namespace nodefit::steering {

// Takes gated Pods through their look-ups and labels, and then gives each its affinity and lifts
// its gate in one patch. It keeps nothing that a later leader would need. Thread-safe.
class Gatekeeper : public control::Controller {
 public:
  // Any replica may ungate a Pod whose labels are ready, since the patch names the Pod's version.
  // The others leave that to the leader for this long.
  static constexpr absl::Duration kLeadersHeadStart = absl::Seconds(3);
  // After this long, a Pod goes without the inferred and presumed needs whose labels are not ready.
  // A replica that may know less than the leader, because a look-up failed or it lacks the nodes,
  // waits as long.
  static constexpr absl::Duration kLongestWait = absl::Minutes(5);
  // After this long, a Pod is told that it is waiting for labels.
  static constexpr absl::Duration kSilentWait = absl::Seconds(10);

  explicit Gatekeeper(const Context& context);

  void Pending(const control::PendingPod& pending) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

 private:
  struct Notes {
    absl::Time waiting_since = absl::InfiniteFuture();  // Since it was first seen, or last held.
    absl::Time due;  // When to look at it again, even if nothing changes.
    absl::Time next_patch = absl::InfinitePast();
    bool held = false;
    bool counted_left_out = false;
    bool reported_images = false;
  };
  using Entry = PodSet<Notes>::Entry;

  // What one pass over the Pods decides by.
  struct Moment {
    bool operator==(const Moment& other) const = default;

    config::ConfigPtr config;
    std::shared_ptr<const matcher::RequirementSet> requirements;
    std::shared_ptr<const cluster::Profiles> profiles;
    std::shared_ptr<const cluster::StoredLessons> lessons;
    bool examiner_runs = false;
    bool synced = false;
    StatePtr state;
    uint64_t state_writes = 0;
    uint64_t images = 0;
    bool leads = false;
  };

  absl::Duration Reconcile() override;
  // If that time is yet to come, the Pod is due then.
  bool HasCome(absl::Time time, Notes& notes) const;
  void Advance(Entry& entry, const cluster::View& view, images::ImageSource& images);
  // Asks for the labels that are not ready, and takes out of `demand` those that will not come.
  // Returns why the Pod is held, if it must not go without one of them.
  std::optional<std::string> RequestLabels(Entry& entry, const decision::PodNeeds& needs,
                                           Demand& demand);
  void Ungate(Entry& entry, const decision::Additions& additions,
              absl::Duration head_start = kLeadersHeadStart);

  const Context context_;
  control::WorkQueue::Lane& patch_lane_;
  NeedIntake intake_;
  decision::Decider decider_;
  decision::UncheckedImages unchecked_;
  PodSet<Notes> pods_;
  Moment moment_;
  absl::Time earliest_pass_ = absl::InfinitePast();
};

}  // namespace nodefit::steering
