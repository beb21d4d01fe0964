#pragma once

#include "extender/decision/verdicts/decider.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/need_intake.h"

namespace nodefit::steering {

// While this replica leads, has a large cluster labelled ahead of time for the x86-64 levels in
// which its nodes differ, since those are the commonest need.
class Preparer : public control::Controller {
 public:
  Preparer(const Context& context, Published<Wishes>& wishes);

 private:
  absl::Duration Reconcile() override;

  const Context context_;
  Published<Wishes>& wishes_;
  NeedIntake intake_;
  decision::Decider decider_;
  std::vector<matcher::Need> levels_;
};

}  // namespace nodefit::steering
