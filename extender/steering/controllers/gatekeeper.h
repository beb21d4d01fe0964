#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "extender/decision/verdicts/decision_metrics.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/home_finder.h"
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
  // A need for which there is no room waits this long for unused ones to make way.
  static constexpr absl::Duration kWaitForRoom = absl::Seconds(5);
  // After this long, a Pod is told what it is waiting for.
  static constexpr absl::Duration kSilentWait = absl::Seconds(10);

  Gatekeeper(const Context& context, Labeller& labeller);

  void Pending(const control::PendingPod& pending) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

  Published<Wishes>& wishes() { return wishes_; }

 private:
  struct Notes {
    absl::Time waiting_since = absl::InfiniteFuture();  // Since it was first seen, or last held.
    absl::Time due;  // When to look at it again, even if nothing changes.
    absl::Time next_patch = absl::InfinitePast();
    bool held = false;
    bool counted_left_out = false;
    bool reported_images = false;
    bool follows_nodes = false;  // A change of the nodes or their verdicts may let it go.
    std::vector<std::string> keys;
    absl::Time lacks_room_since = absl::InfiniteFuture();
    std::shared_ptr<const HomeFinder::Search> search;
    absl::Time home_labelled = absl::InfiniteFuture();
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
  void Advance(Entry& entry, const cluster::ViewPtr& view, images::ImageSource& images);
  // Each of these gives what to add to the Pod, once it may go.
  std::optional<Additions> AdvanceDaemon(Entry& entry, const decision::PodNeeds& needs,
                                         const cluster::View& view);
  std::optional<Additions> AdvanceLabels(Entry& entry, const decision::PodNeeds& needs,
                                         const cluster::ViewPtr& view);
  std::optional<Additions> AdvanceHome(Entry& entry, const decision::PodNeeds& needs,
                                       const Demand& demand, const cluster::ViewPtr& view);
  // Asks for the labels that are not ready, and takes out of `demand` those that will not come.
  // Returns why the Pod is held, if it must not go without one of them.
  std::optional<std::string> RequestLabels(Entry& entry, const decision::PodNeeds& needs,
                                           Demand& demand);
  void Hold(Entry& entry, const Diagnosis& why);
  void Ungate(Entry& entry, const Additions& additions,
              absl::Duration head_start = kLeadersHeadStart);

  const Context context_;
  control::WorkQueue::Lane& patch_lane_;
  NeedIntake intake_;
  HomeFinder homes_;
  decision::Decider decider_;
  decision::UncheckedImages unchecked_;
  PodSet<Notes> pods_;
  Published<Wishes> wishes_{std::make_shared<const Wishes>()};
  Moment moment_;
  absl::Time earliest_pass_ = absl::InfinitePast();
  std::atomic<bool> nodes_have_changed_ = false;
  std::deque<Signal::Listener> node_listeners_;
};

}  // namespace nodefit::steering
