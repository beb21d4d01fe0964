#include "extender/steerer/leadership.h"

#include <utility>

#include "extender/base/log.h"
#include "extender/base/pacing.h"
#include "extender/steering/config_maps.h"

namespace nodefit::steerer {

Leadership::Leadership(const controllers::Context& context, const std::string& ns, Metrics& metrics)
    : stopping_(context.queue.stopping()),
      metrics_(metrics),
      duration_(context.views.Latest()->config->steering.lease_duration),
      lease_(context.api, ns, steering::kLeaseName, duration_) {
  context.queue.Add(context.queue.AddLane({"steering_lease"}), "", [this, &views = context.views] {
    // A replica that does not know the nodes yet could label none.
    return views.Latest()->synced ? Renew() : absl::Milliseconds(50);
  });
}

bool Leadership::leads() const { return absl::ToUnixMicros(SteadyNow()) < leads_until_micros_; }

absl::Duration Leadership::Renew() {
  const absl::Time start = SteadyNow();
  const absl::StatusOr<bool> holds = lease_.TryHold(stopping_);
  if (holds.ok()) leads_until_micros_ = *holds ? absl::ToUnixMicros(start + duration_ * 2 / 3) : 0;
  // NotFound is no conflict here: it means that the namespace is missing.
  if (absl::IsNotFound(holds.status())) {
    metrics_.lease_writes.Note(absl::FailedPreconditionError(holds.status().message()));
  } else if (holds.value_or(true)) {
    metrics_.lease_writes.Note(holds.status());
  }
  if (const bool now_leads = leads(); std::exchange(led_, now_leads) != now_leads) {
    Log(LogLevel::kInfo, now_leads ? "leading steering" : "no longer leading steering");
    metrics_.leader.Set(now_leads ? 1 : 0);
  }
  return duration_ / 8;
}

}  // namespace nodefit::steerer
