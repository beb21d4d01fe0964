#pragma once

#include <map>
#include <optional>
#include <string>

#include "extender/decision/verdicts/decider.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/pod_set.h"

namespace nodefit::steering {

// While this replica leads, keeps the condition of each ungated, pending Pod true, and lets its
// presumed needs lapse. Thread-safe.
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

  const Context context_;
  decision::Decider decider_;
  PodSet<Notes> pods_;
  std::weak_ptr<const cluster::View> reviewed_view_;
  absl::Time next_review_ = absl::InfinitePast();
};

}  // namespace nodefit::steering
