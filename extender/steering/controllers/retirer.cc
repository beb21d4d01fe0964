#include "extender/steering/controllers/retirer.h"

#include <algorithm>

#include "extender/io/system/log.h"
#include "extender/io/system/pacing.h"
#include "extender/steering/model/config_maps.h"
#include "extender/steering/model/usage.h"

namespace nodefit::steering {
namespace {

// A namespace that has used its own share gains nothing from the needs of others.
bool IsInTheWay(const SavedNeed& saved, const Wishes& wishes, const State& state,
                const config::Config& config) {
  const bool is_presumed = saved.need.strength == matcher::Strength::kPresumed;
  return !wishes.keys.contains(saved.key) &&
         std::ranges::any_of(wishes.namespaces, [&](const std::string& ns) {
           return ns == saved.ns || !HasUsedItsShare(ns, is_presumed, state, config);
         });
}

}  // namespace

Retirer::Retirer(const Context& context, Published<Wishes>& wishes)
    : Controller(context, {"steering_retirer", 1, 10},
                 {&context.store.changed(), &context.leadership.changed(), &wishes.changed()}),
      context_(context),
      wishes_(wishes) {}

absl::Duration Retirer::Reconcile() {
  // The state is read first. A need that changes during the listing then refuses its update.
  const StatePtr state = context_.store.states().Latest();
  if (!context_.leadership.leads() || !state->listed) return kIdle;
  const std::shared_ptr<const Wishes> wishes = wishes_.Latest();
  const bool lacks_room = !wishes->namespaces.empty();
  if (!lacks_room) searches_for_room_ = 0;
  const auto due = [&] {
    return lacks_room ? std::min(next_search_, next_search_for_room_) : next_search_;
  };
  if (const absl::Time start = Now(); start >= due()) {
    const config::ConfigPtr config = context_.views.Latest()->config;
    const absl::Duration longest =
        Search(*state, *wishes, *config) ? absl::Hours(1) : absl::Minutes(1);
    next_search_ = Now() + std::min(config->steering.keep_unused_for / 4, longest);
    // A Pod that got a need just before it was retired must be stored by the next search.
    if (lacks_room) {
      next_search_for_room_ =
          Now() + std::max(Backoff(++searches_for_room_, absl::Seconds(3), absl::Minutes(1)),
                           10 * (Now() - start));
    }
  }
  return due() - Now();
}

bool Retirer::Search(const State& state, const Wishes& wishes, const config::Config& config) {
  const absl::StatusOr<Usage> usage = Usage::Read(context_.api, &context_.queue.stopping());
  if (!usage.ok()) {
    if (!absl::IsCancelled(usage.status()))
      Log(LogLevel::kWarning, "cannot tell which of steering's needs are in use",
          {{"error", usage.status().message()}});
    return false;
  }
  for (const SteeredPod& pod : usage->with_old_condition) context_.conditions.Clear(pod);

  const absl::Time now = WallTime();
  const absl::Duration keep = config.steering.keep_unused_for;
  for (const auto& [hash, saved] : state.needs()) {
    SavedNeed next = saved;
    if (usage->users.contains(hash)) {
      if (saved.phase <= Phase::kReady && now - saved.last_used < keep / 48) continue;
      next.last_used = now;
      if (saved.phase > Phase::kReady) next.phase = Phase::kLabelling;
    } else if (saved.phase == Phase::kRetiring) {
      next.phase = Phase::kDropping;
    } else if (saved.phase != Phase::kDropping && (saved.lapsed || now - saved.last_used >= keep ||
                                                   IsInTheWay(saved, wishes, state, config))) {
      next.phase = Phase::kRetiring;
    } else {
      continue;
    }
    context_.store.Write(UpdateCall(context_.store.ns(), next));
  }
  return true;
}

}  // namespace nodefit::steering
