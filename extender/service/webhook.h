#pragma once

#include <string>

#include "extender/admission/guard.h"
#include "extender/service/routes.h"

namespace nodefit::service {

// POST /validate.
class WebhookHandler : public http::Handler {
 public:
  explicit WebhookHandler(Backend& backend);

  void Handle(http::Exchange& exchange) override;
  void Tick() override {
    views_.Get();
    images_.Tick();
  }

 private:
  std::string Answer(const admission::Review& review, const admission::Finding& finding);
  void CountRejection(const admission::Finding& finding);

  Backend& backend_;
  Published<cluster::View>::Reader views_;
  images::ImageStore::Reader images_;
  policy::Decider decider_;
  policy::PoolRejections rejections_;
  CallMetrics calls_;
};

}  // namespace nodefit::service
