#include "extender/steering/controllers/conditions.h"

#include <utility>

#include "extender/io/system/pacing.h"

namespace nodefit::steering {

Conditions::Conditions(const control::Context& context, const control::Leadership& leadership,
                       Metrics& metrics)
    : context_(context),
      leadership_(leadership),
      metrics_(metrics),
      lane_(context.queue.AddLane({"steering_conditions", 2, 50})) {}

void Conditions::Set(const SteeredPod& pod, const Diagnosis& why) {
  if (pod.condition == why.message || !leadership_.leads()) return;
  context_.events.Warn(pod.pod, {why.reason, why.causes, why.message});
  Write(pod.pod.uid, SetConditionCall(pod, why.reason, why.message, context_.clock.WallTime()));
}

void Conditions::Clear(const SteeredPod& pod) {
  if (!pod.condition.empty() && leadership_.leads()) Write(pod.pod.uid, ClearConditionCall(pod));
}

void Conditions::Write(const std::string& uid, kube::Call call) {
  constexpr int kMaxAttempts = 6;
  call.cancelled = &context_.queue.stopping();
  context_.queue.Add(lane_, uid, [this, call = std::move(call), attempt = 0]() mutable {
    const bool done = !kube::HasFailed(metrics_.condition_writes.Note(
                          context_.api.Do(call).status(), call.path)) ||
                      ++attempt == kMaxAttempts;
    return done ? control::WorkQueue::kDone : Backoff(attempt, absl::Seconds(1), absl::Seconds(30));
  });
}

}  // namespace nodefit::steering
