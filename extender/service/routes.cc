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

bool WaitAllowance::Take() {
  const std::lock_guard lock(mutex_);
  return seconds_.Take(SteadyNow(), absl::ToDoubleSeconds(kLongestWait));
}

void WaitAllowance::GiveBack(absl::Duration unused) {
  const std::lock_guard lock(mutex_);
  seconds_.Give(std::max(0.0, absl::ToDoubleSeconds(unused)));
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
      routes_{{{"/filter", &verbs::Verbs::Filter, {backend.registry, "filter"}},
               {"/prioritize", &verbs::Verbs::Prioritize, {backend.registry, "prioritize"}},
               {"/preempt", &verbs::Verbs::Preempt, {backend.registry, "preempt"}}}} {}

void ExtenderHandler::Handle(http::Exchange& exchange) {
  for (Route& route : routes_) {
    if (route.path != exchange.path) continue;
    if (exchange.method != "POST") return exchange.response.SetText(405, "use POST");
    if (exchange.resumed && route.answer == &verbs::Verbs::Filter) {
      backend().waits.GiveBack(WaitAllowance::kLongestWait - (SteadyNow() - exchange.received));
    }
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

bool ExtenderHandler::PutOffFilter(const policy::Decision& decision) {
  if (exchange_->resumed || !backend().images.ClaimWait(decision.pending_lookups()) ||
      !backend().waits.Take()) {
    return false;
  }
  backend().images.NotifyWhenDone(decision.pending_lookups(),
                                  exchange_->Suspend(WaitAllowance::kLongestWait));
  return put_off_ = true;
}

// A Pod that preempt turns away cannot be woken, so this wait is longer, and always granted.
bool ExtenderHandler::PutOffPreempt(const policy::Decision& decision) {
  if (exchange_->resumed) return false;
  backend().images.NotifyWhenDone(decision.pending_lookups(), exchange_->Suspend(absl::Seconds(3)));
  return put_off_ = true;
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
