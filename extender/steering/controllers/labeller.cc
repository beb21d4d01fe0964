#include "extender/steering/controllers/labeller.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "extender/cluster/steering_marks.h"
#include "extender/io/system/log.h"
#include "extender/io/system/pacing.h"
#include "extender/steering/controllers/home_finder.h"
#include "extender/steering/model/config_maps.h"
#include "extender/steering/model/growth.h"

namespace nodefit::steering {
namespace {

// A node patch costs the API server about as much as a kubelet's status update.
constexpr double kNodePatchesPerSecond = 50;

// Whether the two states call for the same labels.
bool HaveSameNeeds(const State& a, const State& b) {
  return std::equal(a.needs().begin(), a.needs().end(), b.needs().begin(), b.needs().end(),
                    [](const auto& x, const auto& y) {
                      return x.first == y.first && x.second.lapsed == y.second.lapsed &&
                             x.second.is_open == y.second.is_open &&
                             (x.second.phase == Phase::kDropping) ==
                                 (y.second.phase == Phase::kDropping);
                    });
}

}  // namespace

Labeller::Labeller(const Context& context, Residents& residents, LaunchGuard& launch_guard)
    : Controller(context, {"steering_labeller", 1, 40},
                 {&context.views.changed(), &context.store.changed(), &context.slow_lane.changed(),
                  &context.leadership.changed(), &residents.changed(), &launch_guard.changed()}),
      context_(context),
      residents_(residents),
      launch_guard_(launch_guard),
      patch_lane_(context.queue.AddLane({"steering_nodes", 4, kNodePatchesPerSecond})),
      decider_(&context.slow_lane),
      forecaster_(context) {}

void Labeller::Hasten(std::string node) {
  hastened_.Post(std::move(node));
  Poke();
}

void Labeller::Pending(const control::PendingPod& pending) {
  if (IsGated(pending.object) || claims_.contains(pending.pod.uid)) return;
  claims_[pending.pod.uid] =
      settler_.Await(NodeAffinity::Of(pending.object["spec"]).SteeringLabels());
}

void Labeller::NoLongerPending(const std::string& uid, const doc::Value& /*last_seen*/) {
  claims_.erase(uid);
}

absl::Duration Labeller::Reconcile() {
  // Until the slow lane has finished, each pass looks at every node.
  if (!verdicts_complete_ && Now() < next_judgement_) return next_judgement_ - Now();
  next_judgement_ = Now() + absl::Milliseconds(250);
  // These are taken first, so that the state is no older than the one that they were asked for.
  const std::vector<std::string> hastened = hastened_.TakeAll();
  for (const std::string& name : residents_.TakeChangedNodes()) due_[name] = absl::InfinitePast();
  const cluster::ViewPtr view = context_.views.Latest();
  const StatePtr state = context_.store.states().Latest();
  if (!context_.leadership.leads() || !view->config->steering.enabled || !state->listed ||
      !residents_.is_listed()) {
    view_ = nullptr;
    due_.clear();
    labelled_since_.clear();
    outdated_.clear();
    context_.metrics.outdated_nodes.Set(0);
    return kIdle;
  }
  if (view != view_ || state != state_ || !verdicts_complete_) ReviewChanges(view, state);
  const absl::Duration rest = std::min({ReviewDueNodes(), RepeatLostPatches()});
  for (const std::string& name : hastened) {
    if (const auto found = outdated_.find(name); found != outdated_.end())
      Patch(name, found->second, /*is_hastened=*/true);
  }
  damper_.Tidy(WallTime());
  context_.metrics.outdated_nodes.Set(static_cast<double>(outdated_.size()));
  return std::min({rest, AdvanceNeeds(), UpdateForecasts(),
                   verdicts_complete_ ? kIdle : next_judgement_ - Now()});
}

void Labeller::ReviewChanges(const cluster::ViewPtr& view, const StatePtr& state) {
  const matcher::Snapshot& index = *view->index;
  const bool marks_seen = Autoscalers::Of(*view, *state).karpenter && SteersSomePods(*view) &&
                          index.node_count() >= HomeFinder::kLeastNodes;
  const bool reviews_all = std::exchange(marks_seen_, marks_seen) != marks_seen ||
                           view_ == nullptr || view->config != view_->config ||
                           !verdicts_complete_ || !HaveSameNeeds(*state, *state_);
  const matcher::Bitmap changed =
      reviews_all ? index.Occupied() : index.ChangedSince(view_->index->version());
  view_ = view;
  state_ = state;
  Judge(*view, *state);
  const auto is_gone = [&](const std::string& name) {
    return index.Find(name) == matcher::kNoSlot;
  };
  std::erase_if(outdated_, [&](const auto& each) { return is_gone(each.first); });
  std::erase_if(generations_, [&](const auto& each) { return is_gone(each.first); });
  matcher::ForEachSlot(changed, [&](matcher::Slot slot) { Review(slot, *view); });
}

absl::Duration Labeller::ReviewDueNodes() {
  std::set<std::string> names;
  // The Pod for whose sake such a node is spared may have gone.
  for (const auto& [name, generations] : generations_) names.insert(name);
  for (const auto& [name, time] : due_) {
    if (time <= WallTime()) names.insert(name);
  }
  for (const std::string& name : names) {
    due_.erase(name);
    if (const matcher::Slot slot = view_->index->Find(name); slot != matcher::kNoSlot)
      Review(slot, *view_);
  }
  absl::Time next = absl::InfiniteFuture();
  for (const auto& [name, time] : due_) next = std::min(next, time);
  return next - WallTime();
}

absl::Duration Labeller::AdvanceNeeds() {
  std::map<std::string, std::set<int>> in_use;
  for (const auto& [name, generations] : generations_) {
    for (const auto& [hash, generation] : generations) in_use[hash].insert(generation);
  }
  const std::set<std::string> unfinished = Unfinished();
  std::map<std::string, absl::Time> earlier = std::exchange(labelled_since_, {});
  absl::Duration rest = kIdle;
  for (const JudgedNeed& need : needs_) {
    const std::string& hash = need.saved->hash;
    bool finished = need.verdicts->complete() && !unfinished.contains(hash);
    if (finished && need.saved->phase == Phase::kLabelling) {
      const absl::Time since = labelled_since_[hash] = earlier.emplace(hash, Now()).first->second;
      const absl::Duration left = since + Settler::kKubeletLag - Now();
      finished = left <= absl::ZeroDuration();
      if (!finished) rest = std::min(rest, left);
    }
    Advance(need, finished, std::move(in_use[hash]));
  }
  return rest;
}

// It looks at every node, so it does that at most twice a second.
absl::Duration Labeller::UpdateForecasts() {
  if (Now() < next_forecast_) return next_forecast_ - Now();
  next_forecast_ = Now() + absl::Milliseconds(500);
  forecaster_.Update(*view_, *state_,
                     [this](const std::string& name) { return outdated_.contains(name); });
  return kIdle;
}

void Labeller::Judge(const cluster::View& view, const State& state) {
  needs_.clear();
  verdicts_complete_ = true;
  for (const auto& [hash, saved] : state.needs()) {
    needs_.push_back({&saved, decider_.VerdictsOf(saved.ns, saved.need.check, view)});
    verdicts_complete_ &= needs_.back().verdicts->complete();
  }
}

void Labeller::Review(matcher::Slot slot, const cluster::View& view) {
  const matcher::Node& node = view.index->node(slot);
  const absl::Time now = WallTime();
  absl::Time due = absl::InfiniteFuture();
  if (AwaitsFeatures(node, view, now) || cluster::HasStartupTaint(node)) {
    if (const absl::Time deadline = FeatureDeadlineOf(node, *view.config); now < deadline)
      due = deadline;
  }
  const auto is_spared = [&](const std::string& label) {
    const absl::Time healthy_at = residents_.HealthyAt(node.name, label);
    if (now >= healthy_at) return true;
    due = std::min(due, healthy_at);
    return !cluster::HasSteeringLabel(node, label) &&
           launch_guard_.KeepsOpen(node, label, *view.config);
  };
  NodeChange change = ChangeFor(slot, needs_, view, {now, marks_seen_, is_spared});
  due =
      std::min({due, damper_.Damp(node.name, change, now), settler_.Delay(node.name, change, now)});
  due_.erase(node.name);
  if (due != absl::InfiniteFuture()) due_[node.name] = due;
  generations_.erase(node.name);
  if (!change.generations.empty()) generations_[node.name] = change.generations;
  if (change.empty()) {
    outdated_.erase(node.name);
    return;
  }
  Outdated& outdated = outdated_[node.name];
  if (outdated.change == change) return;
  if (change.lifts_taint && !outdated.change.lifts_taint && cluster::HasStartupTaint(node) &&
      !node.published && view.nfd_installed) {
    context_.metrics.wrong_forecasts.Increment();
    Log(LogLevel::kWarning,
        "lifting the startup taint of a node that NFD has not described in time",
        {{"node", node.name}});
  }
  outdated.change = std::move(change);
  outdated.is_settling = cluster::IsSettling(node);
  Patch(node.name, outdated);
}

// If the watch does not show a patch, somebody has undone it.
absl::Duration Labeller::RepeatLostPatches() {
  const absl::Time now = Now();
  absl::Time next = absl::InfiniteFuture();
  for (auto& [name, outdated] : outdated_) {
    if (!outdated.attempts->ended) continue;
    outdated.repeat_at = std::min(outdated.repeat_at, now + absl::Seconds(5));
    if (now >= outdated.repeat_at) Patch(name, outdated);
    next = std::min(next, outdated.repeat_at);
  }
  return next - now;
}

void Labeller::Patch(const std::string& name, Outdated& outdated, bool is_hastened) {
  outdated.attempts = std::make_shared<Attempts>();
  outdated.repeat_at = absl::InfiniteFuture();
  // A task that is due in the past goes ahead of the thousands that a new need brings.
  absl::Duration delay = outdated.change.IsUrgent() ? -absl::Hours(1) : absl::ZeroDuration();
  if (is_hastened) delay = -absl::Hours(2);
  if (outdated.is_settling) delay = -absl::Hours(3);
  const size_t most_tainted =
      Settler::MostTainted(view_->index->node_count()) * (is_hastened ? 2 : 1);
  const auto patch = [this, name, delay, most_tainted, change = outdated.change,
                      wanted = std::weak_ptr(outdated.attempts)] {
    const std::shared_ptr<Attempts> attempts = wanted.lock();
    if (attempts == nullptr) return control::WorkQueue::kDone;
    // If a policy refuses the taint, the labels must not fail with it.
    const std::optional<NodeChange> sent =
        attempts->is_refused ? change : settler_.Guard(name, change, most_tainted, WallTime());
    if (!sent) return delay < absl::ZeroDuration() ? delay : Settler::kKubeletLag;
    const absl::Status status =
        context_.leadership.leads()
            ? ChangeNode(context_.api, name, *sent, &context_.queue.stopping())
            : absl::CancelledError("no longer leading");
    if (!status.ok() && sent->adds_taint) settler_.NoteFailure(name);
    attempts->is_refused = absl::IsPermissionDenied(status) || absl::IsInvalidArgument(status);
    // A change of taints conflicts with any other write to the node, which changes nothing here.
    attempts->ended = !kube::HasFailed(context_.metrics.node_writes.Note(status, name)) &&
                      !absl::IsAborted(status);
    if (!attempts->ended) ++attempts->failures;
    Poke();
    if (attempts->ended) return control::WorkQueue::kDone;
    const bool keeps_its_place = delay < -absl::Hours(1) && attempts->failures <= 3;
    return keeps_its_place
               ? delay
               : Backoff(attempts->failures, absl::Milliseconds(250), absl::Seconds(30));
  };
  context_.queue.Add(patch_lane_, name, patch, delay);
}

std::set<std::string> Labeller::Unfinished() const {
  constexpr int kPatientFailures = 3;
  std::set<absl::string_view> hashes;
  for (const auto& [name, outdated] : outdated_) {
    for (const auto& [key, value] : outdated.change.labels) {
      // A node that refuses patches must not keep Pods gated, if it only misses being offered to
      // them.
      const bool is_harmless = value && absl::StartsWith(key, cluster::kFitPrefix);
      if (!is_harmless || outdated.attempts->failures < kPatientFailures)
        hashes.insert(cluster::HashInLabel(key));
    }
  }
  std::set<std::string> result;
  for (const absl::string_view hash : hashes) result.emplace(hash);
  return result;
}

void Labeller::Advance(const JudgedNeed& need, bool finished, std::set<int> generations) {
  const SavedNeed& saved = *need.saved;
  StateStore& store = context_.store;
  if (finished && saved.phase == Phase::kDropping) {
    return store.Write(DeleteCall(store.ns(), ConfigMapName(saved.hash), saved.resource_version));
  }
  std::set<int> scores = saved.scores;
  for (const matcher::Outcome& outcome : need.verdicts->fitting_outcomes()) {
    scores.insert(ScoreOf(outcome, saved.need.strength));
  }
  if (!finished) scores = saved.scores;
  const bool is_ready = finished && saved.phase == Phase::kLabelling;
  if (!is_ready && scores == saved.scores && generations == saved.generations) return;
  SavedNeed next = saved;
  next.scores = std::move(scores);
  next.generations = std::move(generations);
  if (is_ready) next.phase = Phase::kReady;
  store.Write(UpdateCall(store.ns(), next));
}

}  // namespace nodefit::steering
