#pragma once

#include "extender/steering/controllers/context.h"

namespace nodefit::steerer {

// While this replica leads, lists the cluster's Pods and DaemonSets now and then, and has the needs
// dropped that none has named for `steering.keepUnusedFor`.
class Retirer : public controllers::Controller {
 public:
  explicit Retirer(const Context& context);

 private:
  absl::Duration Reconcile() override;
  // Returns false if it could not list them.
  bool Search(const steering::State& state, absl::Duration keep);

  const Context context_;
  absl::Time next_search_ = absl::InfinitePast();
};

}  // namespace nodefit::steerer
