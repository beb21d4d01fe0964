#include "extender/steering/controllers/preparer.h"

#include "extender/steering/controllers/home_finder.h"
#include "matcher/needs/checks.h"
#include "matcher/profile/machine.h"

namespace nodefit::steering {

Preparer::Preparer(const Context& context, Published<Wishes>& wishes)
    : Controller(
          context, {"steering_preparer", 1, 1},
          {&context.views.changed(), &context.store.changed(), &context.leadership.changed()}),
      context_(context),
      wishes_(wishes),
      intake_(context),
      decider_(nullptr, matcher::VerdictCache::kSmallBytes) {
  using enum matcher::CpuLevel;
  for (const matcher::CpuLevel level : {kV2, kAvx, kV3, kV4}) {
    // As the examiner's findings have them.
    const matcher::CheckPtr check = profile::DemandsCheck({.level = level});
    levels_.push_back({matcher::PerPlatformCheck({{matcher::Platform{"linux", "amd64"}, check}}),
                       matcher::Origin::kExamined});
  }
}

absl::Duration Preparer::Reconcile() {
  const cluster::ViewPtr view = context_.views.Latest();
  const StatePtr state = context_.store.states().Latest();
  const matcher::Snapshot& index = *view->index;
  if (!context_.leadership.leads() || !state->listed || !view->examiner_runs ||
      !SteersSomePods(*view) || index.node_count() < HomeFinder::kLeastNodes) {
    return kIdle;
  }
  // It must not take back the room that has just been made for a Pod.
  if (!wishes_.Latest()->namespaces.empty()) return kIdle;
  for (const matcher::Need& need : levels_) {
    const size_t meeting = matcher::Count(decider_.VerdictsOf("", need.check, *view)->fits());
    if (meeting == 0 || meeting == index.node_count()) continue;
    // Without room for it, it is labelled when a Pod has it.
    intake_.Request(need, /*ns=*/"", /*is_open=*/true, *state, *view->config).IgnoreError();
  }
  return kIdle;
}

}  // namespace nodefit::steering
