#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "extender/decision/verdicts/decider.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/damper.h"
#include "extender/steering/controllers/forecaster.h"
#include "extender/steering/controllers/launch_guard.h"
#include "extender/steering/controllers/residents.h"
#include "extender/steering/controllers/settler.h"
#include "extender/steering/model/labels.h"

namespace nodefit::steering {

// While this replica leads, keeps every node's labels true to the saved needs, and lifts startup
// taints. It marks a need ready once the watch of Nodes shows all its labels, because preemption
// among half-labelled nodes would evict Pods in vain.
class Labeller : public control::Controller {
 public:
  Labeller(const Context& context, Residents& residents, LaunchGuard& launch_guard);

  // Has that node patched ahead of the others. Thread-safe.
  void Hasten(std::string node);
  Settler& settler() { return settler_; }

  void Pending(const control::PendingPod& pending) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

 private:
  // What a patch's task tells of its progress.
  struct Attempts {
    std::atomic<int> failures = 0;
    std::atomic<bool> ended = false;
    bool is_refused = false;  // Only the task uses it.
  };

  // A node whose labels are not as they should be.
  struct Outdated {
    NodeChange change;
    bool is_settling = false;
    // The patch's task has a weak pointer to it, and gives up once this entry is gone.
    std::shared_ptr<Attempts> attempts;
    absl::Time repeat_at = absl::InfiniteFuture();
  };

  absl::Duration Reconcile() override;
  void ReviewChanges(const cluster::ViewPtr& view, const StatePtr& state);
  // These four return when they are to be called again.
  absl::Duration ReviewDueNodes();
  absl::Duration AdvanceNeeds();
  absl::Duration RepeatLostPatches();
  absl::Duration UpdateForecasts();
  void Judge(const cluster::View& view, const State& state);
  void Review(matcher::Slot slot, const cluster::View& view);
  void Patch(const std::string& name, Outdated& outdated, bool is_hastened = false);
  // The hashes of the needs that some node's patch must still bring about.
  std::set<std::string> Unfinished() const;
  void Advance(const JudgedNeed& need, bool finished, std::set<int> generations);

  const Context context_;
  Residents& residents_;
  LaunchGuard& launch_guard_;
  control::WorkQueue::Lane& patch_lane_;
  Inbox<std::string> hastened_;
  Damper damper_;
  Settler settler_;
  std::map<std::string, Settler::Claim> claims_;  // Of pending Pods, by uid. For the watch alone.
  decision::Decider decider_;
  Forecaster forecaster_;

  // What `needs_` and `outdated_` were worked out from. Null while this replica does not lead.
  cluster::ViewPtr view_;
  StatePtr state_;
  std::vector<JudgedNeed> needs_;
  bool verdicts_complete_ = true;
  std::map<std::string, Outdated> outdated_;
  bool marks_seen_ = false;
  // The nodes whose labels may have to change as time passes, and when, by the wall clock.
  std::map<std::string, absl::Time> due_;
  // NodeChange::generations of the nodes that have some.
  std::map<std::string, std::map<std::string, int>> generations_;
  std::map<std::string, absl::Time> labelled_since_;  // By hash, of needs that are not ready yet.
  absl::Time next_judgement_ = absl::InfinitePast();  // While some verdicts are not complete.
  absl::Time next_forecast_ = absl::InfinitePast();
};

}  // namespace nodefit::steering
