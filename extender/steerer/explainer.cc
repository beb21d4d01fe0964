#include "extender/steerer/explainer.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/base/pacing.h"
#include "extender/steering/config_maps.h"
#include "extender/steering/diagnosis.h"

namespace nodefit::steerer {
namespace {

// Equal for Pods that get the same diagnosis, such as the replicas of a Deployment.
std::string DiagnosisKey(const steering::SteeredPod& pod, const policy::PodNeeds& needs) {
  std::string key =
      absl::StrCat(pod.pod.ns, pod.of_daemon_set ? " daemon " : " ", pod.pod.placement.json);
  for (const matcher::Need& need : needs.needs)
    absl::StrAppend(&key, need.check->Key(), need.image, need.object);
  return key;
}

}  // namespace

Explainer::Explainer(const Context& context, Conditions& conditions)
    : context_(context), conditions_(conditions), decider_(&context.slow_lane) {
  context.queue.Add(context.queue.AddLane({"steering_explainer"}), "", [this] { return Step(); });
}

absl::Duration Explainer::Step() {
  constexpr absl::Duration kRest = absl::Milliseconds(200);
  auto& pods = pods_.Current();
  const cluster::ViewPtr view = context_.views.Latest();
  const steering::StatePtr state = context_.store.states().Latest();
  if (!context_.leadership.leads() || !state->listed) {
    reviewed_view_.reset();
    return kRest;
  }
  const absl::Time start = SteadyNow();
  const bool reviews_all = start >= next_review_ && reviewed_view_.lock() != view;
  images::ImageStore::Reader images(context_.images);
  std::map<std::string, std::optional<steering::Diagnosis>> diagnoses;
  for (auto& [uid, entry] : pods) {
    if (!std::exchange(entry.is_news, false) && !entry.notes.undecided && !reviews_all &&
        absl::Now() < entry.notes.next_lapse) {
      continue;
    }
    const steering::SteeredPod& pod = entry.pod;
    const policy::PodNeeds current = policy::NeedsOf(pod.pod, *view, images);
    const policy::Decision decision =
        decider_.Decide(pod.pod.ns, steering::NeedsInAffinity(pod, current, *state, *view), *view);
    entry.notes.undecided = decision.provisional() || !current.pending_lookups.empty();
    entry.notes.next_lapse = decision.needs().next_lapse();
    for (const steering::SavedNeed* saved : steering::DueToLapse(pod, decision, *state, *view)) {
      steering::SavedNeed lapsed = *saved;
      lapsed.lapsed = true;
      context_.store.Write(steering::UpdateCall(context_.store.ns(), lapsed));
      entry.notes.undecided = true;
    }
    if (entry.notes.undecided) continue;
    const auto [known, is_new] = diagnoses.try_emplace(DiagnosisKey(pod, decision.needs()));
    if (is_new) known->second = steering::Diagnose(pod, decision, *view);
    const std::optional<steering::Diagnosis>& why = known->second;
    why ? conditions_.Set(pod, *why) : conditions_.Clear(pod);
  }
  if (reviews_all) {
    reviewed_view_ = view;
    // The counts of nodes in a message change often, and each change is a write for each Pod.
    next_review_ = start + std::max(absl::Seconds(1) + absl::Milliseconds(100) * pods.size(),
                                    10 * (SteadyNow() - start));
  }
  return kRest;
}

}  // namespace nodefit::steerer
