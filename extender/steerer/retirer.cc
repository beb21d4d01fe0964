#include "extender/steerer/retirer.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "extender/base/log.h"
#include "extender/steering/config_maps.h"
#include "extender/steering/usage.h"

namespace nodefit::steerer {

Retirer::Retirer(const Context& context, Conditions& conditions)
    : context_(context), conditions_(conditions) {
  context.queue.Add(context.queue.AddLane({"steering_retirer"}), "", [this] { return Step(); });
}

absl::Duration Retirer::Step() {
  using steering::Phase;
  // The state is read first. A need that changes during the listing then refuses its update.
  const steering::StatePtr state = context_.store.states().Latest();
  if (!context_.leadership.leads() || !state->listed) return absl::Seconds(1);
  const absl::Duration keep = context_.views.Latest()->config->steering.keep_unused_for;
  const absl::Duration interval = std::min(keep / 4, absl::Hours(1));
  const absl::StatusOr<steering::Usage> usage =
      steering::Usage::Read(context_.api, &context_.queue.stopping());
  if (!usage.ok()) {
    if (!absl::IsCancelled(usage.status()))
      Log(LogLevel::kWarning, "cannot tell which of steering's needs are in use",
          {{"error", usage.status().message()}});
    return std::min(interval, absl::Minutes(1));
  }
  for (const steering::SteeredPod& pod : usage->with_old_condition) conditions_.Clear(pod);

  const absl::Time now = absl::Now();
  for (const auto& [hash, saved] : state->needs()) {
    steering::SavedNeed next = saved;
    if (usage->users.contains(hash)) {
      next.last_used = now;
      if (saved.phase > Phase::kReady) next.phase = Phase::kLabelling;
    } else if (saved.phase == Phase::kDropping || (!saved.lapsed && now - saved.last_used < keep)) {
      continue;
    } else {
      next.phase = saved.phase == Phase::kRetiring ? Phase::kDropping : Phase::kRetiring;
    }
    context_.store.Write(steering::UpdateCall(context_.store.ns(), next));
  }
  return interval;
}

}  // namespace nodefit::steerer
