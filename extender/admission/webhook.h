#pragma once

#include "extender/admission/guard.h"
#include "extender/service/routes.h"

namespace nodefit::admission {

// POST /validate.
class WebhookHandler : public http::Handler {
 public:
  explicit WebhookHandler(service::Backend& backend);

  void Handle(http::Exchange& exchange) override;
  void Tick() override { views_.Get(); }

 private:
  std::string Answer(const Review& review, const Ruling& ruling);
  void CountRejection(const Ruling& ruling);

  service::Backend& backend_;
  Published<cluster::View>::Reader views_;
  policy::Decider decider_;
  service::CallMetrics calls_;
};

}  // namespace nodefit::admission
