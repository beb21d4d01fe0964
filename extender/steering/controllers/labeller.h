#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "extender/decision/verdicts/decider.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/forecaster.h"
#include "extender/steering/model/labels.h"

namespace nodefit::steering {

// While this replica leads, keeps every node's labels true to the saved needs, and lifts startup
// taints. It marks a need ready once the watch of Nodes shows all its labels, because preemption
// among half-labelled nodes would evict Pods in vain.
class Labeller : public control::Controller {
 public:
  explicit Labeller(const Context& context);

 private:
  // What a patch's task tells of its progress.
  struct Attempts {
    std::atomic<int> failures = 0;
    std::atomic<bool> ended = false;
  };

  // A node whose labels are not as they should be.
  struct Outdated {
    NodeChange change;
    // The patch's task has a weak pointer to it, and gives up once this entry is gone.
    std::shared_ptr<Attempts> attempts;
    absl::Time repeat_at = absl::InfiniteFuture();
  };

  absl::Duration Reconcile() override;
  void ReviewChanges(const cluster::ViewPtr& view, const StatePtr& state);
  // These three return when they are to be called again.
  absl::Duration ReviewTaintedNodes();
  absl::Duration RepeatLostPatches();
  absl::Duration UpdateForecasts();
  void Judge(const cluster::View& view, const State& state);
  void Review(matcher::Slot slot, const cluster::View& view);
  void Patch(const std::string& name, Outdated& outdated);
  // The hashes of the needs that some node's patch must still bring about.
  std::set<std::string> Unfinished() const;
  void Advance(const JudgedNeed& need, bool finished);

  const Context context_;
  control::WorkQueue::Lane& patch_lane_;
  decision::Decider decider_;
  Forecaster forecaster_;

  // What `needs_` and `outdated_` were worked out from. Null while this replica does not lead.
  cluster::ViewPtr view_;
  StatePtr state_;
  std::vector<JudgedNeed> needs_;
  bool verdicts_complete_ = true;
  std::map<std::string, Outdated> outdated_;
  std::set<std::string> tainted_;
  absl::Time next_judgement_ = absl::InfinitePast();  // While some verdicts are not complete.
  absl::Time next_forecast_ = absl::InfinitePast();
};

}  // namespace nodefit::steering
