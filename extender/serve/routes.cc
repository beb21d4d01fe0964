#include "extender/serve/routes.h"

#include <any>
#include <utility>

#include "extender/io/system/pacing.h"

namespace nodefit::serve {
namespace {

constexpr metrics::Family kCalls = {"nodefit_requests_total", "Calls, by verb and HTTP status."};

}  // namespace

CallMetrics::CallMetrics(metrics::Registry& registry, const char* verb)
    : answered_(registry.counter(kCalls, {{"verb", verb}, {"code", "200"}})),
      malformed_(registry.counter(kCalls, {{"verb", verb}, {"code", "400"}})),
      duration_(registry.histogram({"nodefit_request_duration_seconds",
                                    "Time from a call's last byte to its reply, waits included."},
                                   {{"verb", verb}})) {
  for (size_t i = 0; i < limits_.size(); ++i) {
    limits_[i] = &metrics::LimitRefusals(registry, decision::kRequestLimitNames[i]);
  }
}

void CallMetrics::Refuse(const absl::Status& cause, http::Response& response) {
  if (const auto limit = decision::LimitOf(cause))
    limits_[static_cast<size_t>(*limit)]->Increment();
  response.SetText(400, cause.message());
}

void CallMetrics::Count(const http::Exchange& exchange) {
  (exchange.response.status == 200 ? answered_ : malformed_).Increment();
  duration_.Observe(SteadyNow() - exchange.received);
}

void StatusHandler::Handle(http::Exchange& exchange) {
  http::Response& response = exchange.response;
  if (exchange.path != "/healthz" && exchange.path != "/readyz" && exchange.path != "/metrics") {
    return response.SetText(404, "no such route");
  }
  if (exchange.method != "GET" && exchange.method != "HEAD")
    return response.SetText(405, "use GET");
  if (exchange.path == "/healthz") return response.SetText(200, "ok");
  if (exchange.path == "/metrics") {
    return exchange.Offload([&registry = backend_.registry](http::Response& scrape) {
      scrape.content_type = "text/plain; version=0.0.4; charset=utf-8";
      scrape.body = registry.Scrape();
    });
  }
  const cluster::View& current = view();
  if (current.awaits_requirements)
    return response.SetText(503, "ImageRequirements are not listed yet");
  if (!current.synced)
    return response.SetText(503, "Nodes, NodeFeatures and ImageProfiles are not all listed yet");
  if (backend_.controllers != nullptr && backend_.controllers->awaits_trust())
    return response.SetText(503, "the API server does not trust the webhook's certificate yet");
  response.SetText(200,
                   current.nfd_installed ? "ok" : "ok; NFD's NodeFeature CRD is not installed");
}

ExtenderHandler::ExtenderHandler(Backend& backend)
    : StatusHandler(backend),
      images_(backend.images),
      verbs_(images_, &backend.slow_lane, *this, backend.registry),
      routes_{{{"/filter",
                &scheduler::Verbs::Filter,
                {backend.registry, "filter"},
                &backend.filter_waits},
               {"/prioritize", &scheduler::Verbs::Prioritize, {backend.registry, "prioritize"}},
               {"/preempt",
                &scheduler::Verbs::Preempt,
                {backend.registry, "preempt"},
                &backend.preempt_waits}}},
      refused_preemptions_(backend.registry.counter(
          {"nodefit_refused_preemptions_total", "Preempt calls in which no candidate passed."})) {}

void ExtenderHandler::Handle(http::Exchange& exchange) {
  for (Route& route : routes_) {
    if (route.path != exchange.path) continue;
    if (exchange.method != "POST") return exchange.response.SetText(405, "use POST");
    exchange_ = &exchange;
    if (exchange.resumed && notes().waited_for_look_up && !std::exchange(notes().charged, true)) {
      route.waits->Charge(SteadyNow() - exchange.received);
    }
    had_large_request_ |= exchange.body.size() > (size_t{1} << 20);
    put_off_ = false;
    const absl::Status status =
        (verbs_.*route.answer)(exchange.body, view(), exchange.response.body);
    if (!status.ok()) route.metrics.Refuse(status, exchange.response);
    if (!put_off_) route.metrics.Count(exchange);
    return;
  }
  StatusHandler::Handle(exchange);
}

void ExtenderHandler::Tick() {
  verbs_.Follow(view());
  images_.Tick();
  if (std::exchange(had_large_request_, false)) verbs_.ReleaseBuffers();
}

ExtenderHandler::Notes& ExtenderHandler::notes() {
  if (!exchange_->notes.has_value()) exchange_->notes = Notes();
  return std::any_cast<Notes&>(exchange_->notes);
}

bool ExtenderHandler::PutOff(const decision::Decision& decision, absl::Duration wait) {
  if (wait == absl::ZeroDuration()) return false;
  backend().images.NotifyWhenDone(decision.needs().pending_lookups, exchange_->Suspend(wait));
  notes().waited_for_look_up = true;
  return put_off_ = true;
}

bool ExtenderHandler::PutOffFilter(const decision::Decision& decision) {
  // Other Pods need not wait for this one's tags, as long as something will wake it.
  const bool also_for_tags = backend().controllers == nullptr;
  return !exchange_->resumed &&
         backend().images.ClaimWait(decision.needs().pending_lookups, also_for_tags) &&
         PutOff(decision, backend().filter_waits.Grant(SteadyNow()));
}

bool ExtenderHandler::PutOffPreempt(const decision::Decision& decision) {
  return !exchange_->resumed && PutOff(decision, backend().preempt_waits.Grant(SteadyNow()));
}

// The reply has no place for a reason, so the Pod's status says only that the nodes are full.
void ExtenderHandler::PreemptRefused(const decision::Pod& pod, const decision::Decision& decision,
                                     matcher::Slot first_candidate) {
  refused_preemptions_.Increment();
  if (backend().controllers == nullptr) return;
  const decision::Decision::Cause cause = decision.CauseOf(first_candidate);
  backend().controllers->events().Warn(
      pod, {"PreemptionRefused", matcher::NameOf(cause.reason),
            "nodefit allows no eviction on the nodes that the scheduler proposed: " +
                decision.Describe(cause)});
}

void ExtenderHandler::Filtered(const decision::Pod& pod, const decision::Decision& decision,
                               const cluster::View& current, size_t offered, size_t passed) {
  if (backend().controllers == nullptr) return;
  scheduler::Waker& waker = backend().controllers->waker();
  passed == 0 ? waker.Rejected(pod, decision, current, offered) : waker.Forget(pod.uid);
  backend().controllers->events().WarnOfImages(pod, decision.needs());
}

std::optional<bool> ExtenderHandler::MayPreempt(const decision::Pod& pod,
                                                const matcher::Bitmap& candidates) {
  if (backend().controllers == nullptr) return true;
  if (notes().may_preempt != nullptr) return notes().may_preempt->load();
  // The waker answers within microseconds. The limit is only for a machine that has stalled.
  notes().may_preempt = std::make_shared<std::atomic<bool>>(true);
  backend().controllers->waker().AskMayPreempt(
      pod.uid, candidates,
      [answer = notes().may_preempt, resume = exchange_->Suspend(absl::Seconds(1))](bool may) {
        *answer = may;
        resume();
      });
  put_off_ = true;
  return std::nullopt;
}

}  // namespace nodefit::serve
