#pragma once

#include <map>
#include <optional>
#include <string>

#include "extender/decision/verdicts/decider.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/need_intake.h"
#include "extender/steering/controllers/pod_set.h"

namespace nodefit::steering {

// While this replica leads, keeps the condition of each ungated, pending Pod true, and lets its
// presumed needs lapse. It has a need saved again that such a Pod names. Thread-safe.
class Explainer : public control::Controller {
 public:
  explicit Explainer(const Context& context);

  void Pending(const control::PendingPod& pending) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

 private:
  struct Notes {
    bool undecided = false;  // A look-up, an evaluation or the write of a lapse was running.
    absl::Time next_lapse = absl::InfiniteFuture();  // By the wall clock.
  };
  // Those of one pass, for Pods that are alike.
  using Diagnoses = std::map<std::string, std::optional<Diagnosis>>;

  absl::Duration Reconcile() override;
  Notes Review(const SteeredPod& pod, const cluster::View& view, const State& state,
               images::ImageSource& images, Diagnoses& diagnoses);

  // Returns whether all of them are on their way back.
  bool Restore(std::set<std::string> lost, const SteeredPod& pod, const decision::PodNeeds& needs,
               const State& state, const config::Config& config);

  const Context context_;
  NeedIntake intake_;
  decision::Decider decider_;
  PodSet<Notes> pods_;
  std::weak_ptr<const cluster::View> reviewed_view_;
  std::weak_ptr<const State> reviewed_state_;
  absl::Time next_review_ = absl::InfinitePast();
};

}  // namespace nodefit::steering
