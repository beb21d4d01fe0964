#include "extender/serve/webhook.h"

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "extender/admission/advice.h"
#include "extender/admission/requirement_guard.h"
#include "extender/decision/pods/workload.h"
#include "extender/decision/verdicts/decision_metrics.h"
#include "extender/io/system/log.h"
#include "extender/steering/webhook/mutation.h"

namespace nodefit::serve {
namespace {

using admission::Finding;
using admission::Review;

// Half of the time that the chart has the API server wait.
constexpr absl::Duration kLookupWait = absl::Seconds(1);

}  // namespace

WebhookHandler::WebhookHandler(Backend& backend)
    : backend_(backend),
      views_(backend.views),
      store_(backend.images),
      decider_(&backend.slow_lane),
      rejections_(backend.registry, "update"),
      unchecked_(backend.registry),
      validations_(backend.registry, "validate"),
      mutations_(backend.registry, "mutate") {
  if (backend.steering != nullptr) steering_.emplace(*backend.steering);
  constexpr auto kResults = std::to_array({"untouched", "steered", "gated"});
  for (size_t i = 0; i < kResults.size(); ++i) {
    admissions_[i] = &backend.registry.counter(
        {"nodefit_steering_admissions_total", "Calls of the mutating webhook for new Pods."},
        {{"result", kResults[i]}});
  }
}

void WebhookHandler::Handle(http::Exchange& exchange) {
  http::Response& response = exchange.response;
  const bool mutates = exchange.path == "/mutate";
  if (!mutates && exchange.path != "/validate") return response.SetText(404, "no such route");
  if (exchange.method != "POST") return response.SetText(405, "use POST");
  CallMetrics& calls = mutates ? mutations_ : validations_;
  absl::StatusOr<Review> review = Review::Parse(exchange.body);
  if (!review.ok()) {
    calls.Refuse(review.status(), response);
  } else if (mutates) {
    response.body = Mutate(*review);
  } else if (!Validate(*std::move(review), exchange)) {
    return;
  }
  calls.Count(exchange);
}

std::string WebhookHandler::Mutate(const Review& review) {
  const cluster::View& view = *views_.Get();
  if (steering_ && review.WritesOtherObject()) {
    return review.AllowPatched(
        steering::SteerDaemonSet(review, view, images_to_steer_by_, decider_));
  }
  if (!review.WritesPod() || !review.creates()) return review.Allow();
  if (!steering_) {
    return review.Allow(
        view.config->steering.enabled
            ? "nodefit steers no Pod until it is restarted with steering.enabled and an API server"
            : "");
  }
  const steering::Mutation mutation =
      steering::Steer(review, view, *steering_->Get(), images_to_steer_by_, decider_);
  admissions_[static_cast<size_t>(mutation.kind)]->Increment();
  if (mutation.kind != steering::Mutation::Kind::kGated) unchecked_.Count(mutation.needs);
  return review.AllowPatched(mutation.patch);
}

bool WebhookHandler::Validate(Review review, http::Exchange& exchange) {
  if (review.WritesRequirement()) {
    // Linting a large spec must not hold up the reviews of Pods.
    exchange.Offload([own = std::make_shared<const Review>(std::move(review)),
                      &views = backend_.views](http::Response& reply) {
      reply.body = admission::AnswerRequirement(*own, *views.Latest());
    });
    return true;
  }
  const cluster::View& view = *views_.Get();
  const Finding finding = review.WritesPod() ? JudgePod(review, view, exchange.resumed) : Finding();
  admission::Advice advice;
  if (finding.objection.empty()) {
    advice = admission::Advise(review, view, images_, decider_,
                               steering_ && view.config->steering.enabled);
    std::vector<images::ImageKey>& awaited = advice.pending_lookups;
    awaited.insert(awaited.end(), finding.pending_lookups.begin(), finding.pending_lookups.end());
    if (!awaited.empty() && !exchange.resumed) {
      backend_.images.NotifyWhenDone(images::PublicImages::KeysFor(awaited),
                                     exchange.Suspend(kLookupWait));
      return false;
    }
  }
  if (!finding.enforced) FollowUpIfPinned(review, view);
  CountRejection(finding);
  exchange.response.body = Answer(review, finding, std::move(advice.warnings));
  return true;
}

Finding WebhookHandler::JudgePod(const Review& review, const cluster::View& view, bool has_waited) {
  // Once the wait is over, the last result stands for a tag that is still being resolved.
  Finding finding =
      admission::Judge(review, view, images_, decider_,
                       has_waited ? decision::Tags::kAsCached : decision::Tags::kCheckForNewPod);
  if (steering_ && review.creates() && finding.objection.empty() && finding.node == nullptr &&
      (finding.pending_lookups.empty() || has_waited)) {
    return steering::CheckSteered(review, view, images_, decider_);
  }
  return finding;
}

std::string WebhookHandler::Answer(const Review& review, const Finding& finding,
                                   std::vector<std::string> warnings) {
  if (!finding.caution.empty()) warnings.push_back(finding.caution);
  if (finding.objection.empty()) return review.AllowWith(warnings);
  Log(LogLevel::kInfo, finding.enforced ? "refused a Pod" : "audit: a Pod would have been refused",
      {{"pod", review.ns() + "/" + review.pod()["metadata"]["name"].text()},
       {"reason", finding.objection}});
  if (finding.enforced) return review.Refuse(finding.objection);
  return review.Allow("nodefit would refuse this under Enforce: " + finding.objection);
}

// A Pod that names its node meets no scheduler and no gate, so nothing else would look at it again.
void WebhookHandler::FollowUpIfPinned(const Review& review, const cluster::View& view) {
  if (backend_.controllers == nullptr || !review.WritesPod() || !review.creates() ||
      review.is_dry_run() || review.pod()["spec"]["nodeName"].text().empty() ||
      decision::IsMirrorPod(review.pod())) {
    return;
  }
  decision::Pod pod = decision::Pod::From(review.pod(), view);
  if (!review.ns().empty()) pod.ns = review.ns();
  if (!decision::NeedsOf(pod, view, images_to_steer_by_).pending_lookups.empty()) {
    backend_.controllers->bindings().AdmittedUnchecked(pod);
  }
}

void WebhookHandler::CountRejection(const Finding& finding) {
  const matcher::Node* node = finding.node;
  if (node == nullptr && finding.objection.empty()) return;
  rejections_.Add(node != nullptr ? decision::NodeGroup::Of(*node)
                                  : decision::NodeGroup{std::string(cluster::kNoPool), "unknown"},
                  finding.enforced, finding.objection.empty() ? 0 : 1);
}

}  // namespace nodefit::serve
