#pragma once

#include <cstdint>
#include <string>

#include "extender/policy/decider.h"
#include "extender/steerer/conditions.h"
#include "extender/steerer/context.h"
#include "extender/steerer/pod_set.h"

namespace nodefit::steerer {

// While this replica leads, keeps the condition of each ungated, pending Pod true, and lets its
// presumed needs lapse. Thread-safe.
class Explainer {
 public:
  Explainer(const Context& context, Conditions& conditions);

  void Put(steering::SteeredPod pod) { pods_.Put(std::move(pod)); }
  void Forget(const std::string& uid) { pods_.Forget(uid); }

 private:
  struct Notes {
    bool undecided = false;  // A look-up, an evaluation or the write of a lapse was running.
    absl::Time next_lapse = absl::InfiniteFuture();  // By the wall clock.
  };

  absl::Duration Step();

  const Context context_;
  Conditions& conditions_;
  policy::Decider decider_;
  PodSet<Notes> pods_;
  std::weak_ptr<const cluster::View> reviewed_view_;
  absl::Time next_review_ = absl::InfinitePast();
};

}  // namespace nodefit::steerer
