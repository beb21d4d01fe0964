#include "extender/admission/webhook.h"

#include "extender/base/log.h"
#include "extender/policy/decision_metrics.h"

namespace nodefit::admission {
namespace {

// Half of the time that the chart has the API server wait.
constexpr absl::Duration kLookupWait = absl::Seconds(1);

}  // namespace

WebhookHandler::WebhookHandler(service::Backend& backend)
    : backend_(backend),
      views_(backend.views),
      decider_(backend.images, &backend.slow_lane),
      calls_(backend.registry, "validate") {}

void WebhookHandler::Handle(http::Exchange& exchange) {
  http::Response& response = exchange.response;
  if (exchange.path != "/validate") return response.SetText(404, "no such route");
  if (exchange.method != "POST") return response.SetText(405, "use POST");
  const absl::StatusOr<Review> review = Review::Parse(exchange.body);
  if (!review.ok()) {
    response.SetText(400, review.status().message());
  } else if (!review->WritesPod()) {
    response.body = review->Allow();
  } else {
    const Ruling ruling = Judge(*review, *views_.Get(), decider_);
    if (ruling.objection.empty() && !ruling.pending_lookups.empty() && !exchange.resumed) {
      return backend_.images.NotifyWhenDone(ruling.pending_lookups, exchange.Suspend(kLookupWait));
    }
    CountRejection(ruling);
    response.body = Answer(*review, ruling);
  }
  calls_.Count(exchange);
}

std::string WebhookHandler::Answer(const Review& review, const Ruling& ruling) {
  if (ruling.objection.empty()) return review.Allow(ruling.caution);
  Log(LogLevel::kInfo, ruling.enforced ? "refused a Pod" : "audit: a Pod would have been refused",
      {{"pod", review.ns() + "/" + review.pod()["metadata"]["name"].text()},
       {"reason", ruling.objection}});
  if (ruling.enforced) return review.Refuse(ruling.objection);
  return review.Allow("nodefit would refuse this under Enforce: " + ruling.objection);
}

void WebhookHandler::CountRejection(const Ruling& ruling) {
  const matcher::Node* node = ruling.node;
  if (node == nullptr && ruling.objection.empty()) return;
  // A series that starts at zero lets increase() see the first refusal.
  for (const bool enforced : {false, true}) {
    metrics::Counter& counter = backend_.registry.counter(
        policy::kPoolRejections,
        {{"pool", std::string(node != nullptr ? cluster::PoolOf(*node) : cluster::kNoPool)},
         {"kubelet_minor",
          std::string(node != nullptr ? cluster::KubeletMinorOf(*node) : "unknown")},
         {"stage", "update"},
         {"mode", enforced ? "enforce" : "audit"}});
    if (!ruling.objection.empty() && enforced == ruling.enforced) counter.Increment();
  }
}

}  // namespace nodefit::admission
