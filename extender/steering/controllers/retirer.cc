#include "extender/steering/controllers/retirer.h"

#include <algorithm>

#include "extender/io/system/log.h"
#include "extender/steering/model/config_maps.h"
#include "extender/steering/model/usage.h"

namespace nodefit::steering {

Retirer::Retirer(const Context& context)
    : Controller(context, {"steering_retirer", 1, 1},
                 {&context.store.changed(), &context.leadership.changed()}),
      context_(context) {}

absl::Duration Retirer::Reconcile() {
  // The state is read first. A need that changes during the listing then refuses its update.
  const StatePtr state = context_.store.states().Latest();
  if (!context_.leadership.leads() || !state->listed) return kIdle;
  if (Now() >= next_search_) {
    const absl::Duration keep = context_.views.Latest()->config->steering.keep_unused_for;
    const absl::Duration longest = Search(*state, keep) ? absl::Hours(1) : absl::Minutes(1);
    next_search_ = Now() + std::min(keep / 4, longest);
  }
  return next_search_ - Now();
}

bool Retirer::Search(const State& state, absl::Duration keep) {
  const absl::StatusOr<Usage> usage = Usage::Read(context_.api, &context_.queue.stopping());
  if (!usage.ok()) {
    if (!absl::IsCancelled(usage.status()))
      Log(LogLevel::kWarning, "cannot tell which of steering's needs are in use",
          {{"error", usage.status().message()}});
    return false;
  }
  for (const SteeredPod& pod : usage->with_old_condition) context_.conditions.Clear(pod);

  const absl::Time now = WallTime();
  for (const auto& [hash, saved] : state.needs()) {
    SavedNeed next = saved;
    if (usage->users.contains(hash)) {
      next.last_used = now;
      if (saved.phase > Phase::kReady) next.phase = Phase::kLabelling;
    } else if (saved.phase == Phase::kDropping || (!saved.lapsed && now - saved.last_used < keep)) {
      continue;
    } else {
      next.phase = saved.phase == Phase::kRetiring ? Phase::kDropping : Phase::kRetiring;
    }
    context_.store.Write(UpdateCall(context_.store.ns(), next));
  }
  return true;
}

}  // namespace nodefit::steering
