#pragma once

#include "extender/steering/controllers/context.h"

namespace nodefit::steering {

// While this replica leads, lists the cluster's Pods and DaemonSets now and then, and has the needs
// dropped that none has named for `steering.keepUnusedFor`.
class Retirer : public control::Controller {
 public:
  explicit Retirer(const Context& context);

 private:
  absl::Duration Reconcile() override;
  // Returns false if it could not list them.
  bool Search(const State& state, absl::Duration keep);

  const Context context_;
  absl::Time next_search_ = absl::InfinitePast();
};

}  // namespace nodefit::steering
