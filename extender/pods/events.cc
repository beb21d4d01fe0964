#include "extender/pods/events.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/base/digest.h"
#include "extender/base/log.h"
#include "extender/base/pacing.h"
#include "matcher/doc/json.h"
#include "matcher/doc/text.h"

namespace nodefit::pods {

EventRecorder::EventRecorder(kube::ApiClient& api) : api_(api) {
  loop_.Start([this] { return PostNext(); });
}

bool EventRecorder::Warn(const policy::Pod& pod, const std::string& reason,
                         const std::string& subject, const std::string& message) {
  using doc::Value;
  constexpr size_t kMaxRemembered = 20'000;
  constexpr size_t kMaxQueued = 1000;
  if (pod.uid.empty()) return false;
  const std::string key = Sha256(absl::StrCat(pod.uid, " ", reason, " ", subject)).substr(0, 24);
  const std::lock_guard lock(mutex_);
  if (warned_.size() >= kMaxRemembered) warned_.clear();
  absl::Time& quiet_until = warned_[key];
  if (SteadyNow() < quiet_until) return false;
  quiet_until = SteadyNow() + absl::Minutes(10);
  if (queue_.size() >= kMaxQueued) return true;

  const std::string now = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone());
  const Value event = Value::Map()
                          .Set("metadata", Value::Map().SetText("name", "nodefit." + key))
                          .Set("involvedObject", Value::Map()
                                                     .SetText("apiVersion", "v1")
                                                     .SetText("kind", "Pod")
                                                     .SetText("namespace", pod.ns)
                                                     .SetText("name", pod.name)
                                                     .SetText("uid", pod.uid))
                          .Set("source", Value::Map().SetText("component", "nodefit"))
                          .SetText("type", "Warning")
                          .SetText("reason", reason)
                          .SetText("message", doc::Printable(message, 1000))
                          .SetText("firstTimestamp", now)
                          .SetText("lastTimestamp", now)
                          .Set("count", Value::Integer(1));
  queue_.push_back({.method = "POST",
                    .path = kube::CorePath(pod.ns, "events"),
                    .body = doc::ToJson(event),
                    .timeout = absl::Seconds(5),
                    .cancelled = &loop_.stopping()});
  if (queue_.size() == 1) loop_.Nudge();
  return true;
}

absl::Duration EventRecorder::PostNext() {
  std::unique_lock lock(mutex_);
  if (queue_.empty()) return absl::InfiniteDuration();
  const kube::Call call = queue_.front();
  lock.unlock();
  const absl::Status status = api_.Do(call).status();
  if (!status.ok() && !absl::IsAborted(status) && status.code() != last_failure_) {
    Log(LogLevel::kWarning, "cannot post an Event", {{"error", status.message()}});
  }
  last_failure_ = status.code();
  // Still queued while it rests, so that Warn() does not cut the rest short.
  absl::SleepFor(absl::Milliseconds(50));
  lock.lock();
  queue_.pop_front();
  return absl::ZeroDuration();
}

}  // namespace nodefit::pods
