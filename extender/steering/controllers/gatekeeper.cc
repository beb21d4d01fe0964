#include "extender/steering/controllers/gatekeeper.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"

namespace nodefit::steering {
namespace {

// Whether the Pod waits, rather than go without a need that cannot be labelled. An image's need is
// treated as its failed look-up would be. But no namespace may escape the cluster's requirements by
// using up its share, and a need of the Pod's own has no rule that could allow it.
bool MustNotGoWithout(const matcher::Need& need, const decision::PodNeeds& needs) {
  if (need.strength != matcher::Strength::kRequired) return false;
  if (need.origin == matcher::Origin::kClusterImageRequirement) return true;
  if (need.image.empty()) return need.RejectsUnknownNodes();
  return std::any_of(needs.images.begin(), needs.images.end(),
                     [&](const decision::PodImage& image) {
                       return image.name == need.image && image.must_be_checked;
                     });
}

}  // namespace

Gatekeeper::Gatekeeper(const Context& context)
    : Controller(context, {"steering_gatekeeper", 1, 1000},
                 {&context.views.changed(), &context.store.changed(), &context.images.changed(),
                  &context.leadership.changed()}),
      context_(context),
      patch_lane_(context.queue.AddLane({"steering_gates", 4, 500})),
      intake_(context),
      decider_(&context.slow_lane),
      unchecked_(context.registry) {}

void Gatekeeper::Pending(const control::PendingPod& pending) {
  if (!IsGated(pending.object)) return NoLongerPending(pending.pod.uid, {});
  SteeredPod pod = SteeredPod::Of(pending.pod, pending.object);
  // One look at the tags since its creation will do, however long it then waits.
  pod.pod.wants_tags_as_of = pod.pod.created + absl::Seconds(1);
  pods_.Put(std::move(pod));
  Poke();
}

void Gatekeeper::NoLongerPending(const std::string& uid, const doc::Value& /*last_seen*/) {
  if (pods_.Forget(uid)) Poke();
}

absl::Duration Gatekeeper::Reconcile() {
  const absl::Time start = Now();
  const cluster::ViewPtr view = context_.views.Latest();
  Moment moment{view->config,
                view->requirements,
                view->profiles,
                view->lessons,
                view->examiner_runs,
                view->synced,
                context_.store.states().Latest(),
                context_.store.attempts(),
                context_.images.generation(),
                context_.leadership.leads()};
  auto& pods = pods_.Current();
  const bool reviews_all = start >= earliest_pass_ && moment != moment_;
  absl::Time next = moment != moment_ && !reviews_all ? earliest_pass_ : absl::InfiniteFuture();
  if (reviews_all) moment_ = std::move(moment);

  images::ImageStore::Reader images(context_.images);
  double held = 0;
  absl::Time oldest = start;
  for (auto& [uid, entry] : pods) {
    Notes& notes = entry.notes;
    if (entry.is_news) notes.next_patch = absl::InfinitePast();
    if (notes.held || notes.waiting_since > start) notes.waiting_since = start;
    if (std::exchange(entry.is_news, false) || reviews_all || start >= notes.due) {
      notes.due = start + images::KeepInUseEvery(*view->config);
      Advance(entry, *view, images);
    }
    held += notes.held ? 1 : 0;
    if (!notes.held) oldest = std::min(oldest, notes.waiting_since);
    next = std::min(next, notes.due);
  }
  context_.metrics.held_pods.Set(held);
  context_.metrics.waiting_pods.Set(static_cast<double>(pods.size()) - held);
  context_.metrics.longest_wait.Set(absl::ToDoubleSeconds(start - oldest));
  // However many Pods there are, passes take at most a quarter of the time.
  if (reviews_all) earliest_pass_ = start + 4 * (Now() - start);
  return next - Now();
}

bool Gatekeeper::HasCome(absl::Time time, Notes& notes) const {
  if (Now() >= time) return true;
  notes.due = std::min(notes.due, time);
  return false;
}

void Gatekeeper::Advance(Entry& entry, const cluster::View& view, images::ImageSource& images) {
  const SteeredPod& pod = entry.pod;
  entry.notes.held = false;
  if (!Steers(*view.config, pod.pod)) return Ungate(entry, {});
  decision::PodNeeds needs =
      decision::NeedsOf(pod.pod, view, images, decision::Tags::kCheckForNewPod);
  decider_.HoldForProfile(needs, view);
  if (needs.awaited_profile) {
    entry.notes.due =
        std::min(entry.notes.due, Now() + (needs.awaited_profile->until - WallTime()));
    // The time that labelling may take has not begun.
    entry.notes.waiting_since = absl::InfiniteFuture();
  }
  if (needs.hold && matcher::PassesByItself(needs.hold->reason)) return;

  const State& state = *moment_.state;
  Demand demand = needs.hold ? Demand() : Demand::Of(pod.pod.ns, needs, view, state, decider_);
  const std::optional<std::string> hold =
      needs.hold ? needs.hold->text : RequestLabels(entry, needs, demand);
  if (hold) {
    entry.notes.held = true;
    return context_.conditions.Set(pod, {kHeldReason, *hold, *hold});
  }
  if (!demand.IsReadyIn(state)) {
    if (!HasCome(entry.notes.waiting_since + kSilentWait, entry.notes)) return;
    return context_.conditions.Set(
        pod, {kLabellingReason,
              "nodefit is still labelling the nodes for this Pod's needs; see "
              "`nodefit steering status`"});
  }
  if (moment_.leads && !std::exchange(entry.notes.reported_images, true)) {
    context_.events.WarnOfImages(pod.pod, needs);
    unchecked_.Count(needs);
  }
  const auto has_failed = [](const decision::PodImage& image) { return !image.state.failure.ok(); };
  const bool may_know_less =
      !view.synced || std::any_of(needs.images.begin(), needs.images.end(), has_failed);
  // Even if no node fits, because autoscalers ignore gated Pods.
  Ungate(entry, AdditionsFor(demand, state, *view.config, pod.takes_forecasts),
         may_know_less ? kLongestWait : kLeadersHeadStart);
}

std::optional<std::string> Gatekeeper::RequestLabels(Entry& entry, const decision::PodNeeds& needs,
                                                     Demand& demand) {
  const State& state = *moment_.state;
  const decision::Pod& pod = entry.pod.pod;
  std::optional<std::string> hold;
  std::erase_if(demand.labelled, [&](const auto& each) {
    const auto& [key, need] = each;
    const SavedNeed* saved = state.Current(key);
    if (saved != nullptr && saved->phase == Phase::kReady) return false;
    absl::Status problem;
    if (moment_.leads && state.listed)
      problem = intake_.Request(need, pod.ns, state, *moment_.config);
    const bool holds = MustNotGoWithout(need, needs);
    if (problem.ok() && !holds && !need.RejectsUnknownNodes() &&
        HasCome(entry.notes.waiting_since + kLongestWait, entry.notes)) {
      problem = absl::DeadlineExceededError("the nodes were not labelled in time");
    }
    if (problem.ok()) return false;
    if (!std::exchange(entry.notes.counted_left_out, true))
      context_.metrics.needs_left_out.Increment();
    const std::string message = absl::StrCat(
        "Cannot steer by ", need.check->Describe(), ", needed by ",
        need.image.empty() ? "the Pod" : Printable(need.image),
        holds ? ", so the Pod waits: " : ", so that is not checked: ", problem.message());
    if (holds) {
      hold = message;
    } else {
      context_.events.Warn(pod, {"NeedNotSteered", key, message});
    }
    return true;
  });
  return hold;
}

void Gatekeeper::Ungate(Entry& entry, const decision::Additions& additions,
                        absl::Duration head_start) {
  Notes& notes = entry.notes;
  if (!moment_.leads && !HasCome(notes.waiting_since + head_start, notes)) return;
  if (!HasCome(notes.next_patch, notes)) return;
  // If the watch does not bring a change of the Pod, the patch has failed and is sent again.
  const absl::Duration waited = Now() - notes.waiting_since;
  notes.next_patch = Now() + std::clamp(waited / 4, absl::Seconds(2), absl::Seconds(30));
  notes.due = std::min(notes.due, notes.next_patch);
  kube::Call call = UngateCall(entry.pod, additions);
  call.timeout = absl::Seconds(10);
  call.cancelled = &context_.queue.stopping();
  const decision::Pod& pod = entry.pod.pod;
  context_.queue.Add(
      patch_lane_, pod.uid,
      [this, call = std::move(call), named = decision::Pod{pod.ns, pod.name, pod.uid}] {
        const absl::Status status = context_.api.Do(call).status();
        if (context_.metrics.gate_writes.Note(status, call.path) == kube::WriteResult::kRefused) {
          context_.events.Warn(named,
                               {"UngatingRefused", "",
                                absl::StrCat("nodefit cannot lift its gate: ", status.message())});
        }
        return control::WorkQueue::kDone;
      });
}

}  // namespace nodefit::steering
