#pragma once

#include <functional>

#include "extender/steering/controllers/context.h"

namespace nodefit::steering {

// When this replica comes to lead, finds the Pods that were placed unsteered while none did.
class GapReview : public control::Controller {
 public:
  using Judge = std::function<void(decision::Pod)>;

  GapReview(const Context& context, Judge judge);

 private:
  absl::Duration Reconcile() override;

  const Context context_;
  const Judge judge_;
  absl::Time reviewed_gap_ = absl::InfiniteFuture();
};

}  // namespace nodefit::steering
