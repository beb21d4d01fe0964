#include "extender/control/events.h"

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "extender/io/kube/write_result.h"
#include "extender/io/system/log.h"
#include "extender/io/system/pacing.h"
#include "matcher/base/digest.h"
#include "matcher/base/text.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/json.h"

namespace nodefit::control {
namespace {

constexpr metrics::Family kEvents = {"nodefit_events_total", "Events, by what became of them."};

}  // namespace

EventRecorder::EventRecorder(kube::ApiClient& api, WorkQueue& queue, metrics::Registry& registry)
    : api_(api),
      queue_(queue),
      posted_(registry.counter(kEvents, {{"result", "posted"}})),
      retried_(registry.counter(kEvents, {{"result", "retried"}})),
      failed_(registry.counter(kEvents, {{"result", "failed"}})),
      dropped_(registry.counter(kEvents, {{"result", "dropped"}})),
      intake_lane_(queue.AddLane({"event_intake"})),
      post_lane_(queue.AddLane({"events", 2, 50})) {}

EventRecorder::~EventRecorder() {
  if (const size_t left = unposted_ + drafts_.size(); left != 0) {
    Log(LogLevel::kWarning, "stopping with Events that were not posted", {{"count", left}});
  }
}

void EventRecorder::Warn(const decision::Pod& pod, Warning warning) {
  WarnObject({"v1", "Pod", pod.ns, pod.name, pod.uid}, std::move(warning));
}

void EventRecorder::WarnObject(Object object, Warning warning) {
  if (object.uid.empty()) return;
  if (!drafts_.Post({std::move(object), std::move(warning)})) return dropped_.Increment();
  queue_.Add(intake_lane_, "", [this] {
    for (const Draft& draft : drafts_.TakeAll()) Accept(draft);
    return WorkQueue::kDone;
  });
}

void EventRecorder::WarnOfImages(const decision::Pod& pod, const decision::PodNeeds& needs) {
  for (const decision::PodImage& image : needs.images) {
    if (image.state.failure.ok() || image.state.pending) continue;
    Warn(pod, {"ImageLookupFailed", image.name, image.DescribeFailure()});
  }
  for (const matcher::ImageWarning& warning : needs.warnings) {
    const std::string message = warning.ToString();
    Warn(pod, {"ImageWarning", message, message});
  }
}

void EventRecorder::Accept(const Draft& draft) {
  using doc::Value;
  const Object& object = draft.object;
  const Warning& warning = draft.warning;
  const std::string name =
      "nodefit." +
      Sha256(absl::StrCat(object.uid, " ", warning.reason, " ", warning.subject)).substr(0, 24);
  // Forgetting costs only a call that the API server refuses as a duplicate.
  if (quiet_until_.size() >= 2 * kMaxUnposted) quiet_until_.clear();
  absl::Time& quiet_until = quiet_until_[name];
  if (queue_.clock().Now() < quiet_until) return;
  if (warning.on_new) warning.on_new();
  // The Pod is not marked as warned, so the next occasion brings the Event after all.
  if (unposted_ >= kMaxUnposted) return dropped_.Increment();
  quiet_until = queue_.clock().Now() + absl::Minutes(10);

  const std::string now = Timestamp(queue_.clock().WallTime());
  const Value event = Value::Map()
                          .Set("metadata", Value::Map().SetText("name", name))
                          .Set("involvedObject", Value::Map()
                                                     .SetText("apiVersion", object.api_version)
                                                     .SetText("kind", object.kind)
                                                     .SetText("namespace", object.ns)
                                                     .SetText("name", object.name)
                                                     .SetText("uid", object.uid))
                          .Set("source", Value::Map().SetText("component", "nodefit"))
                          .SetText("type", "Warning")
                          .SetText("reason", warning.reason)
                          .SetText("message", Printable(warning.message, 1000))
                          .SetText("firstTimestamp", now)
                          .SetText("lastTimestamp", now)
                          .Set("count", Value::Integer(1));
  const kube::Call call{.method = "POST",
                        .path = kube::CorePath(object.ns.empty() ? "default" : object.ns, "events"),
                        .body = doc::ToJson(event),
                        .timeout = absl::Seconds(5),
                        .cancelled = &queue_.stopping()};
  // Each post has a key of its own, or a repeat could replace one that is still waiting.
  ++unposted_;
  queue_.Add(post_lane_, absl::StrCat(name, absl::ToUnixMicros(quiet_until)),
             [this, call, attempt = 0]() mutable { return Post(call, ++attempt); });
}

absl::Duration EventRecorder::Post(const kube::Call& call, int attempt) {
  absl::Status status = api_.Do(call).status();
  // Another replica has posted it, or an earlier attempt whose reply was lost.
  if (absl::IsAborted(status)) status = absl::OkStatus();
  if (failures_.IsNewFailure(status)) {
    Log(LogLevel::kWarning, "cannot post an Event", {{"error", status.message()}});
  }
  // One that shutdown has cut short still counts as not posted.
  if ((kube::ResultOf(status) == kube::WriteResult::kUnavailable || absl::IsCancelled(status)) &&
      attempt < kMaxAttempts) {
    retried_.Increment();
    return Backoff(attempt, absl::Seconds(1), absl::Minutes(2));
  }
  (status.ok() ? posted_ : failed_).Increment();
  --unposted_;
  return WorkQueue::kDone;
}

}  // namespace nodefit::control
