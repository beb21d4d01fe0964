#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "extender/admission/guard.h"
#include "extender/service/routes.h"

namespace nodefit::service {

// POST /validate and /mutate.
class WebhookHandler : public http::Handler {
 public:
  explicit WebhookHandler(Backend& backend);

  void Handle(http::Exchange& exchange) override;
  void Tick() override {
    views_.Get();
    images_.Tick();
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
  void CountRejection(const admission::Finding& finding);

  Backend& backend_;
  Published<cluster::View>::Reader views_;
  images::ImageStore::Reader images_;
  policy::Decider decider_;
  policy::PoolRejections rejections_;
  policy::UncheckedImages unchecked_;
  CallMetrics validations_;
  CallMetrics mutations_;
  std::optional<Published<steering::State>::Reader> steering_;
  std::array<metrics::Counter*, 3> admissions_;  // By Mutation::Kind.
};

}  // namespace nodefit::service
