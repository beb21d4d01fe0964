#include "extender/service/routes.h"

#include "absl/strings/str_cat.h"

namespace nodefit::service {
namespace {

constexpr metrics::Family kCalls = {"nodefit_requests_total", "Calls, by verb and HTTP status."};

}  // namespace

CallMetrics::CallMetrics(metrics::Registry& registry, const char* verb)
    : answered_(registry.counter(kCalls, {{"verb", verb}, {"code", "200"}})),
      malformed_(registry.counter(kCalls, {{"verb", verb}, {"code", "400"}})),
      duration_(registry.histogram({"nodefit_request_duration_seconds",
                                    "Time from a call's last byte to its reply, waits included."},
                                   {{"verb", verb}})) {}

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
  if (!current.synced) return response.SetText(503, "Nodes and NodeFeatures are not listed yet");
  response.SetText(200,
                   current.nfd_installed ? "ok" : "ok; NFD's NodeFeature CRD is not installed");
}

ExtenderHandler::ExtenderHandler(Backend& backend)
    : StatusHandler(backend),
      verbs_(backend.images, &backend.slow_lane, *this, backend.registry),
      routes_{
          {{"/filter", &verbs::Verbs::Filter, {backend.registry, "filter"}, &backend.filter_waits},
           {"/prioritize", &verbs::Verbs::Prioritize, {backend.registry, "prioritize"}},
           {"/preempt",
            &verbs::Verbs::Preempt,
            {backend.registry, "preempt"},
            &backend.preempt_waits}}},
      refused_preemptions_(backend.registry.counter(
          {"nodefit_refused_preemptions_total", "Preempt calls in which no candidate passed."})) {}

void ExtenderHandler::Handle(http::Exchange& exchange) {
  for (Route& route : routes_) {
    if (route.path != exchange.path) continue;
    if (exchange.method != "POST") return exchange.response.SetText(405, "use POST");
    if (exchange.resumed) route.waits->Charge(SteadyNow() - exchange.received);
    exchange_ = &exchange;
    put_off_ = false;
    const absl::Status status =
        (verbs_.*route.answer)(exchange.body, view(), exchange.response.body);
    if (!status.ok()) exchange.response.SetText(400, status.message());
    if (!put_off_) route.metrics.Count(exchange);
    return;
  }
  StatusHandler::Handle(exchange);
}

bool ExtenderHandler::PutOff(const policy::Decision& decision, absl::Duration wait) {
  if (wait == absl::ZeroDuration()) return false;
  backend().images.NotifyWhenDone(decision.pending_lookups(), exchange_->Suspend(wait));
  return put_off_ = true;
}

bool ExtenderHandler::PutOffFilter(const policy::Decision& decision) {
  return !exchange_->resumed && backend().images.ClaimWait(decision.pending_lookups()) &&
         PutOff(decision, backend().filter_waits.Grant(SteadyNow()));
}

bool ExtenderHandler::PutOffPreempt(const policy::Decision& decision) {
  return !exchange_->resumed && PutOff(decision, backend().preempt_waits.Grant(SteadyNow()));
}

// The reply has no place for a reason, so the Pod's status says only that the nodes are full.
void ExtenderHandler::PreemptRefused(const policy::Pod& pod, const policy::Decision& decision,
                                     matcher::Slot first_candidate) {
  refused_preemptions_.Increment();
  if (backend().events == nullptr) return;
  const policy::Decision::Cause cause = decision.CauseOf(first_candidate);
  backend().events->Warn(pod, "PreemptionRefused", policy::NameOf(cause.reason),
                         "nodefit allows no eviction on the nodes that the scheduler proposed: " +
                             decision.Describe(cause));
}

void ExtenderHandler::Filtered(const policy::Pod& pod, const policy::Decision& decision,
                               const cluster::View& current, size_t offered, size_t passed) {
  if (pods::Waker* waker = backend().waker) {
    passed == 0 ? waker->Rejected(pod, decision, current, offered) : waker->Forget(pod.uid);
  }
  for (const policy::Decision::Image& image : decision.images()) {
    const absl::Status& failure = image.state.failure;
    if (failure.ok() || image.state.pending || backend().events == nullptr) continue;
    const char* effect = image.checked ? "the Pod waits" : "the image is not checked";
    if (image.state.needs != nullptr) effect = "the last good result stays in force";
    backend().events->Warn(
        pod, "ImageLookupFailed", image.name,
        absl::StrCat("Cannot look up ", image.name, ", so ", effect, ": ", failure.message()));
  }
}

bool ExtenderHandler::MayPreempt(const policy::Pod& pod, const matcher::Bitmap& candidates) {
  return backend().waker == nullptr || backend().waker->MayPreempt(pod.uid, candidates);
}

}  // namespace nodefit::service
