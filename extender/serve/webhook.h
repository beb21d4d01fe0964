#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "extender/admission/guard.h"
#include "extender/images/look_ups/public_images.h"
#include "extender/serve/routes.h"

namespace nodefit::serve {

// POST /validate and /mutate. Nothing shows that a caller is the API server, so it sees only
// PublicImages. What needs a credential is left to the controllers, which read the Pod themselves.
class WebhookHandler : public http::Handler {
 public:
  explicit WebhookHandler(Backend& backend);

  void Handle(http::Exchange& exchange) override;
  void Tick() override {
    views_.Get();
    store_.Tick();
    if (steering_) steering_->Get();
  }

 private:
  // False if the call was put off.
  bool Validate(admission::Review review, http::Exchange& exchange);
  admission::Finding JudgePod(const admission::Review& review, const cluster::View& view,
                              bool has_waited);
  std::string Mutate(const admission::Review& review);
  std::string Answer(const admission::Review& review, const admission::Finding& finding,
                     std::vector<std::string> warnings);
  void FollowUpIfPinned(const admission::Review& review, const cluster::View& view);
  void CountRejection(const admission::Finding& finding);

  Backend& backend_;
  Published<cluster::View>::Reader views_;
  images::ImageStore::Reader store_;
  images::PublicImages images_{store_, images::PublicImages::Inconclusive::kAsFound};
  images::PublicImages images_to_steer_by_{store_, images::PublicImages::Inconclusive::kPending};
  decision::Decider decider_;
  decision::PoolRejections rejections_;
  decision::UncheckedImages unchecked_;
  CallMetrics validations_;
  CallMetrics mutations_;
  std::optional<Published<steering::State>::Reader> steering_;
  std::array<metrics::Counter*, 3> admissions_;  // By Mutation::Kind.
};

}  // namespace nodefit::serve
