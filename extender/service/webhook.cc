#include "extender/service/webhook.h"

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "extender/admission/requirement_guard.h"
#include "extender/base/log.h"
#include "extender/policy/decision_metrics.h"

namespace nodefit::service {
namespace {

using admission::Finding;
using admission::Review;

// Half of the time that the chart has the API server wait.
constexpr absl::Duration kLookupWait = absl::Seconds(1);

}  // namespace

WebhookHandler::WebhookHandler(Backend& backend)
    : backend_(backend),
      views_(backend.views),
      images_(backend.images),
      decider_(&backend.slow_lane),
      rejections_(backend.registry, "update"),
      calls_(backend.registry, "validate") {}

void WebhookHandler::Handle(http::Exchange& exchange) {
  http::Response& response = exchange.response;
  if (exchange.path != "/validate") return response.SetText(404, "no such route");
  if (exchange.method != "POST") return response.SetText(405, "use POST");
  absl::StatusOr<Review> review = Review::Parse(exchange.body);
  if (!review.ok()) {
    calls_.Refuse(review.status(), response);
  } else if (review->WritesRequirement()) {
    // Linting a large spec must not hold up the reviews of Pods.
    exchange.Offload(
        [own = std::make_shared<const Review>(*std::move(review))](http::Response& reply) {
          reply.body = admission::AnswerRequirement(*own);
        });
  } else if (!review->WritesPod()) {
    response.body = review->Allow();
  } else {
    // Once the wait is over, the last result stands for a tag that is still being resolved.
    const Finding finding = admission::Judge(
        *review, *views_.Get(), images_, decider_,
        exchange.resumed ? policy::Tags::kAsCached : policy::Tags::kCheckForNewPod);
    if (finding.objection.empty() && !finding.pending_lookups.empty() && !exchange.resumed) {
      return backend_.images.NotifyWhenDone(finding.pending_lookups, exchange.Suspend(kLookupWait));
    }
    CountRejection(finding);
    response.body = Answer(*review, finding);
  }
  calls_.Count(exchange);
}

std::string WebhookHandler::Answer(const Review& review, const Finding& finding) {
  if (finding.objection.empty()) return review.Allow(finding.caution);
  Log(LogLevel::kInfo, finding.enforced ? "refused a Pod" : "audit: a Pod would have been refused",
      {{"pod", review.ns() + "/" + review.pod()["metadata"]["name"].text()},
       {"reason", finding.objection}});
  if (finding.enforced) return review.Refuse(finding.objection);
  return review.Allow("nodefit would refuse this under Enforce: " + finding.objection);
}

void WebhookHandler::CountRejection(const Finding& finding) {
  const matcher::Node* node = finding.node;
  if (node == nullptr && finding.objection.empty()) return;
  rejections_.Add(node != nullptr ? policy::NodeGroup::Of(*node)
                                  : policy::NodeGroup{std::string(cluster::kNoPool), "unknown"},
                  finding.enforced, finding.objection.empty() ? 0 : 1);
}

}  // namespace nodefit::service
