#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "extender/decision/pods/pod_json.h"
#include "extender/io/http_server/handler.h"
#include "extender/io/system/published.h"
#include "extender/scheduler/verbs.h"
#include "extender/scheduler/wait_allowance.h"
#include "extender/serve/controllers.h"
#include "extender/steering/model/state.h"

namespace nodefit::serve {

// Counts and times the calls of one verb.
class CallMetrics {
 public:
  CallMetrics(metrics::Registry& registry, const char* verb);
  // Answers 400 with the cause, and counts the limit if the request passed one.
  void Refuse(const absl::Status& cause, http::Response& response);
  // REQUIRES: the exchange has its response.
  void Count(const http::Exchange& exchange);

 private:
  metrics::Counter& answered_;
  metrics::Counter& malformed_;
  metrics::Histogram& duration_;
  std::array<metrics::Counter*, decision::kRequestLimitNames.size()> limits_;
};

// What the handlers of all workers share. It must outlive them.
struct Backend {
  Published<cluster::View>& views;
  images::ImageStore& images;
  decision::SlowLane& slow_lane;
  metrics::Registry& registry;
  Controllers* controllers;                        // Null without an API server.
  Published<steering::State>* steering = nullptr;  // Null unless steering was enabled at start.
  scheduler::WaitAllowance filter_waits{absl::Milliseconds(100), absl::Milliseconds(500)};
  // A Pod that preempt turns away cannot be woken, so these are longer.
  scheduler::WaitAllowance preempt_waits{absl::Seconds(3), absl::Seconds(6)};
};

// GET /healthz, /readyz and /metrics.
class StatusHandler : public http::Handler {
 public:
  explicit StatusHandler(Backend& backend) : backend_(backend), views_(backend.views) {}

  void Handle(http::Exchange& exchange) override;
  void Tick() override { views_.Get(); }

 protected:
  Backend& backend() { return backend_; }
  const cluster::View& view() { return *views_.Get(); }

 private:
  Backend& backend_;
  Published<cluster::View>::Reader views_;
};

// Those, and POST /filter, /prioritize and /preempt.
class ExtenderHandler : public StatusHandler, private scheduler::Observer {
 public:
  explicit ExtenderHandler(Backend& backend);

  void Handle(http::Exchange& exchange) override;
  void Tick() override;

 private:
  // What is remembered of a call that has been put off.
  struct Notes {
    bool waited_for_look_up = false;
    bool charged = false;  // Whether that wait has been taken from the allowance.
    // Set once the waker has been asked. It is true until the waker says otherwise.
    std::shared_ptr<std::atomic<bool>> may_preempt;
  };

  struct Route {
    absl::string_view path;
    absl::Status (scheduler::Verbs::*answer)(absl::string_view, const cluster::View&, std::string&);
    CallMetrics metrics;
    scheduler::WaitAllowance* waits = nullptr;
  };

  bool PutOffFilter(const decision::Decision& decision) override;
  bool PutOffPreempt(const decision::Decision& decision) override;
  void Filtered(const decision::Pod& pod, const decision::Decision& decision,
                const cluster::View& current, size_t offered, size_t passed) override;
  void PreemptRefused(const decision::Pod& pod, const decision::Decision& decision,
                      matcher::Slot first_candidate) override;
  std::optional<bool> MayPreempt(const decision::Pod& pod,
                                 const matcher::Bitmap& candidates) override;
  bool PutOff(const decision::Decision& decision, absl::Duration wait);

  Notes& notes();

  images::ImageStore::Reader images_;
  scheduler::Verbs verbs_;
  std::array<Route, 3> routes_;
  metrics::Counter& refused_preemptions_;
  http::Exchange* exchange_ = nullptr;  // The one being handled.
  bool put_off_ = false;
  bool had_large_request_ = false;
};

}  // namespace nodefit::serve
