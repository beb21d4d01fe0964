#pragma once

#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/need_intake.h"

namespace nodefit::steering {

// While this replica leads, lists the cluster's Pods and DaemonSets now and then, and has the needs
// dropped that none has named for `steering.keepUnusedFor`. When a new need finds no room, it does
// so at once, and for those that none names at present.
class Retirer : public control::Controller {
 public:
  Retirer(const Context& context, Published<Wishes>& wishes);

 private:
  absl::Duration Reconcile() override;
  // Returns false if it could not list them.
  bool Search(const State& state, const Wishes& wishes, const config::Config& config);

  const Context context_;
  Published<Wishes>& wishes_;
  absl::Time next_search_ = absl::InfinitePast();
  absl::Time next_search_for_room_ = absl::InfinitePast();
  int searches_for_room_ = 0;  // Since there last was enough.
};

}  // namespace nodefit::steering
