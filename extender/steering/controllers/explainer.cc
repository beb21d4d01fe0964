#include "extender/steering/controllers/explainer.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/cluster/steering_marks.h"
#include "extender/steering/model/config_maps.h"
#include "extender/steering/model/diagnosis.h"

namespace nodefit::steering {
namespace {

// Equal for Pods that get the same diagnosis, such as the replicas of a Deployment.
std::string DiagnosisKey(const SteeredPod& pod, const decision::PodNeeds& needs) {
  std::string key = absl::StrCat(pod.pod.ns, " ", pod.daemon_set,
                                 pod.is_placed_by_kueue ? " kueue " : " ", pod.pod.placement.json);
  for (const matcher::Need& need : needs.needs)
    absl::StrAppend(&key, need.check->Key(), need.image, need.object);
  return key;
}

}  // namespace

Explainer::Explainer(const Context& context)
    : Controller(context, {"steering_explainer", 1, 5},
                 {&context.views.changed(), &context.store.changed(), &context.images.changed(),
                  &context.slow_lane.changed(), &context.leadership.changed()}),
      context_(context),
      intake_(context),
      decider_(&context.slow_lane) {}

void Explainer::Pending(const control::PendingPod& pending) {
  const auto& [pod, object, view, is_left_over] = pending;
  if (IsGated(object)) return;
  if (Steers(view, pod)) {
    // The webhook cannot post Events. Asking also warms the caches of the replicas that it did not
    // call.
    images::ImageStore::Reader images(context_.images);
    const decision::PodNeeds needs = decision::NeedsOf(pod, view, images);
    if (context_.leadership.leads()) context_.events.WarnOfImages(pod, needs);
  }
  SteeredPod steered = SteeredPod::Of(pod, object);
  if ((steered.added && steered.unschedulable) || !steered.condition.empty()) {
    pods_.Put(std::move(steered));
    Poke();
  } else if (pods_.Forget(pod.uid)) {
    Poke();
  }
}

void Explainer::NoLongerPending(const std::string& uid, const doc::Value& last_seen) {
  if (pods_.Forget(uid)) Poke();
  if (last_seen["metadata"]["deletionTimestamp"].is_null())
    context_.conditions.Clear(SteeredPod::Of(last_seen));
}

absl::Duration Explainer::Reconcile() {
  auto& pods = pods_.Current();
  const cluster::ViewPtr view = context_.views.Latest();
  const StatePtr state = context_.store.states().Latest();
  if (!context_.leadership.leads() || !state->listed || pods.empty()) {
    reviewed_view_.reset();
    return kIdle;
  }
  const absl::Time start = Now();
  const bool is_behind = reviewed_view_.lock() != view || reviewed_state_.lock() != state;
  const bool reviews_all = is_behind && start >= next_review_;
  absl::Duration rest = is_behind && !reviews_all ? next_review_ - start : kIdle;
  images::ImageStore::Reader images(context_.images);
  Diagnoses diagnoses;
  for (auto& [uid, entry] : pods) {
    if (std::exchange(entry.is_news, false) || entry.notes.undecided || reviews_all ||
        WallTime() >= entry.notes.next_lapse) {
      entry.notes = Review(entry.pod, *view, *state, images, diagnoses);
    }
    rest = std::min(rest, entry.notes.next_lapse - WallTime());
    if (entry.notes.undecided) rest = std::min(rest, images::KeepInUseEvery(*view->config));
  }
  if (reviews_all) {
    reviewed_view_ = view;
    reviewed_state_ = state;
    // The counts of nodes in a message change often, and each change is a write for each Pod.
    next_review_ = start + std::max(absl::Seconds(1) + absl::Milliseconds(100) * pods.size(),
                                    10 * (Now() - start));
  }
  return rest;
}

bool Explainer::Restore(std::set<std::string> lost, const SteeredPod& pod,
                        const decision::PodNeeds& needs, const State& state,
                        const config::Config& config) {
  const std::set<std::string> labels = pod.affinity.SteeringLabels();
  for (const matcher::Need& need : needs.needs) {
    const std::string key = KeyOf(need, pod.pod.ns);
    const bool is_open = labels.contains(cluster::UnfitLabel(key));
    if (lost.contains(key) && intake_.Request(need, pod.pod.ns, is_open, state, config).ok())
      lost.erase(key);
  }
  return lost.empty();
}

Explainer::Notes Explainer::Review(const SteeredPod& pod, const cluster::View& view,
                                   const State& state, images::ImageSource& images,
                                   Diagnoses& diagnoses) {
  const decision::PodNeeds current = decision::NeedsOf(pod.pod, view, images);
  if (const std::set<std::string> lost = LostHashes(pod, state); !lost.empty()) {
    if (Restore(lost, pod, current, state, *view.config) || !current.pending_lookups.empty())
      return {.undecided = true};
    context_.conditions.Set(
        pod, {kNeedLostReason,
              "The ConfigMap of a need that this Pod names is gone or unreadable, so nodefit no "
              "longer keeps its labels true. Replace the Pod."});
    return {};
  }
  const decision::Decision decision =
      decider_.Decide(pod.pod.ns, NeedsInAffinity(pod, current, state, view), view);
  Notes notes{.undecided = decision.provisional() || !current.pending_lookups.empty(),
              .next_lapse = decision.needs().next_lapse()};
  for (const SavedNeed* saved : DueToLapse(pod, decision, state, view)) {
    SavedNeed lapsed = *saved;
    lapsed.lapsed = true;
    context_.store.Write(UpdateCall(context_.store.ns(), lapsed));
    notes.undecided = true;
  }
  if (notes.undecided) return notes;
  const auto [known, is_new] = diagnoses.try_emplace(DiagnosisKey(pod, decision.needs()));
  if (is_new) known->second = Diagnose(pod, decision, view);
  const std::optional<Diagnosis>& why = known->second;
  why ? context_.conditions.Set(pod, *why) : context_.conditions.Clear(pod);
  return notes;
}

}  // namespace nodefit::steering
