#include "extender/steering/controllers/gatekeeper.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/cluster/steering_marks.h"
#include "matcher/base/text.h"

namespace nodefit::steering {
namespace {

// Whether the Pod waits, rather than go without a need that cannot be labelled.
bool MustNotGoWithout(const matcher::Need& need, const decision::PodNeeds& needs) {
  if (need.RejectsUnknownNodes()) return true;
  return need.strength == matcher::Strength::kRequired &&
         std::ranges::any_of(needs.images, [&](const decision::PodImage& image) {
           return image.name == need.image && image.must_be_checked;
         });
}

}  // namespace

Gatekeeper::Gatekeeper(const Context& context, Labeller& labeller)
    : Controller(
          context, {"steering_gatekeeper", 1, 1000},
          {&context.store.changed(), &context.images.changed(), &context.leadership.changed()}),
      context_(context),
      patch_lane_(context.queue.AddLane({"steering_gates", 4, 500})),
      intake_(context),
      homes_(context, labeller),
      decider_(&context.slow_lane),
      unchecked_(context.registry) {
  for (Signal* each : {&context.views.changed(), &context.slow_lane.changed(), &homes_.changed()}) {
    node_listeners_.emplace_back(*each, [this] {
      nodes_have_changed_ = true;
      Poke();
    });
  }
}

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
  const bool may_review = start >= earliest_pass_;
  const bool reviews_followers = may_review && nodes_have_changed_.exchange(false);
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
  const bool reviews_all = may_review && moment != moment_;
  const bool is_behind = !may_review && (moment != moment_ || nodes_have_changed_);
  absl::Time next = is_behind ? earliest_pass_ : absl::InfiniteFuture();
  if (reviews_all) moment_ = std::move(moment);

  images::ImageStore::Reader images(context_.images);
  double held = 0;
  absl::Time oldest = start;
  Wishes wishes;
  for (auto& [uid, entry] : pods) {
    Notes& notes = entry.notes;
    if (entry.is_news) notes.next_patch = absl::InfinitePast();
    if (notes.held || notes.waiting_since > start) notes.waiting_since = start;
    if (std::exchange(entry.is_news, false) || reviews_all || start >= notes.due ||
        (reviews_followers && notes.follows_nodes)) {
      notes.due = start + images::KeepInUseEvery(*view->config);
      Advance(entry, view, images);
    }
    held += notes.held ? 1 : 0;
    if (!notes.held) oldest = std::min(oldest, notes.waiting_since);
    next = std::min(next, notes.due);
    wishes.keys.insert(notes.keys.begin(), notes.keys.end());
    if (notes.lacks_room_since <= Now()) wishes.namespaces.insert(entry.pod.pod.ns);
  }
  if (wishes != *wishes_.Latest())
    wishes_.Publish(std::make_shared<const Wishes>(std::move(wishes)));
  context_.metrics.held_pods.Set(held);
  context_.metrics.waiting_pods.Set(static_cast<double>(pods.size()) - held);
  context_.metrics.longest_wait.Set(absl::ToDoubleSeconds(start - oldest));
  // However many Pods there are, passes take at most a quarter of the time.
  if (reviews_all || reviews_followers) earliest_pass_ = start + 4 * (Now() - start);
  return next - Now();
}

bool Gatekeeper::HasCome(absl::Time time, Notes& notes) const {
  if (Now() >= time) return true;
  notes.due = std::min(notes.due, time);
  return false;
}

void Gatekeeper::Advance(Entry& entry, const cluster::ViewPtr& view, images::ImageSource& images) {
  const SteeredPod& pod = entry.pod;
  Notes& notes = entry.notes;
  notes.held = notes.follows_nodes = false;
  if (!Steers(*view, pod.pod)) return Ungate(entry, {});
  decision::PodNeeds needs =
      decision::NeedsOf(pod.pod, *view, images, decision::Tags::kCheckForNewPod);
  decider_.HoldForProfile(needs, *view);
  if (needs.awaited_profile) {
    notes.due = std::min(notes.due, Now() + (needs.awaited_profile->until - WallTime()));
    // The time that labelling may take has not begun.
    notes.waiting_since = absl::InfiniteFuture();
  }
  if (needs.hold) {
    const std::string& why = needs.hold->text;
    if (!matcher::PassesByItself(needs.hold->reason)) return Hold(entry, {kHeldReason, why, why});
    if (HasCome(Now() + (pod.pod.created + kSilentWait - WallTime()), notes))
      context_.conditions.Set(pod, {kLookingUpReason, why});
    return;
  }
  const std::optional<Additions> additions =
      pod.of_daemon_set() ? AdvanceDaemon(entry, needs, *view) : AdvanceLabels(entry, needs, view);
  if (!additions) return;
  if (moment_.leads && !std::exchange(notes.reported_images, true)) {
    context_.events.WarnOfImages(pod.pod, needs);
    unchecked_.Count(needs);
  }
  const auto has_failed = [](const decision::PodImage& image) { return !image.state.failure.ok(); };
  const bool may_know_less = !view->synced || std::ranges::any_of(needs.images, has_failed);
  Ungate(entry, *additions, may_know_less ? kLongestWait : kLeadersHeadStart);
}

std::optional<Additions> Gatekeeper::AdvanceDaemon(Entry& entry, const decision::PodNeeds& needs,
                                                   const cluster::View& view) {
  const decision::Decision decision = decider_.Decide(entry.pod.pod.ns, needs, view);
  if (MayRunOnItsNode(entry.pod, decision, view)) return Additions();
  entry.notes.follows_nodes = true;
  if (decision.provisional()) return std::nullopt;
  entry.notes.held = true;
  if (const std::optional<Diagnosis> why = Diagnose(entry.pod, decision, view)) Hold(entry, *why);
  return std::nullopt;
}

std::optional<Additions> Gatekeeper::AdvanceLabels(Entry& entry, const decision::PodNeeds& needs,
                                                   const cluster::ViewPtr& view) {
  const SteeredPod& pod = entry.pod;
  const State& state = *moment_.state;
  Demand demand = Demand::Of(pod.pod.ns, needs, *view, state, decider_);
  if (const std::optional<std::string> hold = RequestLabels(entry, needs, demand)) {
    Hold(entry, {kHeldReason, *hold, *hold});
    return std::nullopt;
  }
  // Even if no node fits, because autoscalers ignore gated Pods.
  if (demand.IsReadyIn(state))
    return AdditionsFor(demand, state, *view->config, pod.takes_forecasts);
  std::optional<Additions> early = AdvanceHome(entry, needs, demand, view);
  if (!early && HasCome(entry.notes.waiting_since + kSilentWait, entry.notes)) {
    context_.conditions.Set(pod, {kLabellingReason,
                                  "nodefit is still labelling the nodes for this Pod's needs; see "
                                  "`nodefit steering status`"});
  }
  return early;
}

std::optional<Additions> Gatekeeper::AdvanceHome(Entry& entry, const decision::PodNeeds& needs,
                                                 const Demand& demand,
                                                 const cluster::ViewPtr& view) {
  Notes& notes = entry.notes;
  const State& state = *moment_.state;
  const auto is_saved = [&state](const auto& each) {
    const SavedNeed* saved = state.Current(each.first);
    return saved != nullptr && saved->phase <= Phase::kReady;
  };
  if (!moment_.leads || !std::ranges::all_of(demand.labelled, is_saved)) return std::nullopt;
  const std::set<std::string> labels = FitLabelsOf(demand, state);
  if (notes.search == nullptr) {
    const decision::Decision decision = decider_.Decide(entry.pod.pod.ns, needs, *view);
    notes.follows_nodes = decision.provisional();
    if (!decision.provisional())
      notes.search = homes_.Start(entry.pod, demand, labels, decision, view);
    if (notes.search == nullptr) return std::nullopt;
  }
  const bool has_ended = notes.search->has_ended;
  notes.follows_nodes = !has_ended || !notes.search->nodes.empty();
  if (!has_ended || notes.search->nodes.empty()) return std::nullopt;
  const matcher::Snapshot& index = *view->index;
  for (const std::string& name : notes.search->nodes) {
    const matcher::Slot slot = index.Find(name);
    if (slot == matcher::kNoSlot || !HasLabels(index.node(slot), labels)) return std::nullopt;
  }
  const matcher::Slot home_slot = index.Find(notes.search->nodes[0]);
  const matcher::Node& home = index.node(home_slot);
  // The Pod's preferences are taken from these labels.
  for (const auto& [key, need] : demand.labelled) {
    const std::string label = absl::StrCat(cluster::kFitPrefix, state.Current(key)->hash);
    if (!cluster::HasSteeringLabel(home, label) &&
        matcher::Contains(decider_.VerdictsOf(entry.pod.pod.ns, need.check, *view)->fits(),
                          home_slot)) {
      return std::nullopt;
    }
  }
  Additions additions = EarlyAdditionsFor(demand, state, *view->config, home);
  NodeAffinity by_labels;
  if (!additions.alternatives.empty()) by_labels.Add({.alternatives = {additions.alternatives[0]}});
  if (!by_labels.Allows(home)) return std::nullopt;
  notes.home_labelled = std::min(notes.home_labelled, Now());
  if (!HasCome(notes.home_labelled + Settler::kKubeletLag, notes) || cluster::IsSettling(home))
    return std::nullopt;
  return additions;
}

std::optional<std::string> Gatekeeper::RequestLabels(Entry& entry, const decision::PodNeeds& needs,
                                                     Demand& demand) {
  const State& state = *moment_.state;
  const decision::Pod& pod = entry.pod.pod;
  Notes& notes = entry.notes;
  const absl::Time lacked_room_since =
      std::exchange(notes.lacks_room_since, absl::InfiniteFuture());
  notes.keys.clear();
  std::optional<std::string> hold;
  std::erase_if(demand.labelled, [&](const auto& each) {
    const auto& [key, need] = each;
    notes.keys.push_back(key);
    if (demand.IsReady(key, state)) return false;
    absl::Status problem;
    if (moment_.leads && state.listed)
      problem = intake_.Request(need, pod.ns, demand.Opens(need), state, *moment_.config);
    if (absl::IsResourceExhausted(problem)) {
      notes.lacks_room_since = std::min(lacked_room_since, Now());
      if (!HasCome(notes.lacks_room_since + kWaitForRoom, notes)) return false;
    }
    const bool holds = MustNotGoWithout(need, needs);
    if (problem.ok() && !holds && HasCome(notes.waiting_since + kLongestWait, notes))
      problem = absl::DeadlineExceededError("the nodes were not labelled in time");
    if (problem.ok()) return false;
    if (!std::exchange(notes.counted_left_out, true)) context_.metrics.needs_left_out.Increment();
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

void Gatekeeper::Hold(Entry& entry, const Diagnosis& why) {
  entry.notes.held = true;
  context_.conditions.Set(entry.pod, why);
}

void Gatekeeper::Ungate(Entry& entry, const Additions& additions, absl::Duration head_start) {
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
