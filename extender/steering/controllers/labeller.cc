#include "extender/steering/controllers/labeller.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "extender/cluster/steering_marks.h"
#include "extender/io/system/log.h"
#include "extender/io/system/pacing.h"
#include "extender/steering/model/config_maps.h"

namespace nodefit::steering {
namespace {

// A node patch costs the API server about as much as a kubelet's status update.
constexpr double kNodePatchesPerSecond = 50;

// Whether the two states call for the same labels.
bool HaveSameNeeds(const State& a, const State& b) {
  return std::equal(a.needs().begin(), a.needs().end(), b.needs().begin(), b.needs().end(),
                    [](const auto& x, const auto& y) {
                      return x.first == y.first && x.second.lapsed == y.second.lapsed &&
                             (x.second.phase == Phase::kDropping) ==
                                 (y.second.phase == Phase::kDropping);
                    });
}

}  // namespace

Labeller::Labeller(const Context& context)
    : Controller(context, {"steering_labeller", 1, 40},
                 {&context.views.changed(), &context.store.changed(), &context.slow_lane.changed(),
                  &context.leadership.changed()}),
      context_(context),
      patch_lane_(context.queue.AddLane({"steering_nodes", 4, kNodePatchesPerSecond})),
      decider_(&context.slow_lane),
      forecaster_(context) {}

absl::Duration Labeller::Reconcile() {
  const cluster::ViewPtr view = context_.views.Latest();
  const StatePtr state = context_.store.states().Latest();
  if (!context_.leadership.leads() || !view->config->steering.enabled || !state->listed) {
    view_ = nullptr;
    outdated_.clear();
    context_.metrics.outdated_nodes.Set(0);
    return kIdle;
  }
  // Until the slow lane has finished, each pass looks at every node.
  if (!verdicts_complete_ && Now() < next_judgement_) return next_judgement_ - Now();
  next_judgement_ = Now() + absl::Milliseconds(250);

  if (view != view_ || state != state_ || !verdicts_complete_) ReviewChanges(view, state);
  const absl::Duration rest = std::min({ReviewTaintedNodes(), RepeatLostPatches()});
  context_.metrics.outdated_nodes.Set(static_cast<double>(outdated_.size()));
  const std::set<std::string> unfinished = Unfinished();
  for (const JudgedNeed& need : needs_) {
    Advance(need, need.verdicts->complete() && !unfinished.contains(need.saved->hash));
  }
  return std::min({rest, UpdateForecasts(), verdicts_complete_ ? kIdle : next_judgement_ - Now()});
}

void Labeller::ReviewChanges(const cluster::ViewPtr& view, const StatePtr& state) {
  const matcher::Snapshot& index = *view->index;
  const bool reviews_all = view_ == nullptr || view->config != view_->config ||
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
  std::erase_if(tainted_, is_gone);
  matcher::ForEachSlot(changed, [&](matcher::Slot slot) { Review(slot, *view); });
}

// The passing of time alone can end such a node's wait.
absl::Duration Labeller::ReviewTaintedNodes() {
  absl::Duration rest = kIdle;
  for (const std::string& name : std::set(tainted_)) {
    const matcher::Slot slot = view_->index->Find(name);
    const absl::Duration left =
        FeatureDeadlineOf(view_->index->node(slot), *view_->config) - WallTime();
    Review(slot, *view_);
    if (left > absl::ZeroDuration()) rest = std::min(rest, left);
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
  tainted_.erase(node.name);
  if (cluster::HasStartupTaint(node)) tainted_.insert(node.name);
  NodeChange change = ChangeFor(slot, needs_, view, WallTime());
  if (change.empty()) {
    outdated_.erase(node.name);
    return;
  }
  Outdated& outdated = outdated_[node.name];
  if (outdated.change == change) return;
  if (change.lifts_taint && !outdated.change.lifts_taint && !node.published && view.nfd_installed) {
    context_.metrics.wrong_forecasts.Increment();
    Log(LogLevel::kWarning,
        "lifting the startup taint of a node that NFD has not described in time",
        {{"node", node.name}});
  }
  outdated.change = std::move(change);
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

void Labeller::Patch(const std::string& name, Outdated& outdated) {
  outdated.attempts = std::make_shared<Attempts>();
  outdated.repeat_at = absl::InfiniteFuture();
  const auto patch = [this, name, change = outdated.change,
                      wanted = std::weak_ptr(outdated.attempts)] {
    const std::shared_ptr<Attempts> attempts = wanted.lock();
    if (attempts == nullptr) return control::WorkQueue::kDone;
    const absl::Status status =
        context_.leadership.leads()
            ? ChangeNode(context_.api, name, change, &context_.queue.stopping())
            : absl::CancelledError("no longer leading");
    // Lifting a taint conflicts with any other write to the node, which changes nothing here.
    attempts->ended = !kube::HasFailed(context_.metrics.node_writes.Note(status, name)) &&
                      !absl::IsAborted(status);
    if (!attempts->ended) ++attempts->failures;
    Poke();
    return attempts->ended
               ? control::WorkQueue::kDone
               : Backoff(attempts->failures, absl::Milliseconds(250), absl::Seconds(30));
  };
  // A task that is due in the past goes ahead of the thousands that a new need brings.
  context_.queue.Add(patch_lane_, name, patch,
                     outdated.change.IsUrgent() ? -absl::Hours(1) : absl::ZeroDuration());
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

void Labeller::Advance(const JudgedNeed& need, bool finished) {
  const SavedNeed& saved = *need.saved;
  StateStore& store = context_.store;
  if (!finished) return;
  if (saved.phase == Phase::kDropping) {
    return store.Write(DeleteCall(store.ns(), ConfigMapName(saved.hash), saved.resource_version));
  }
  std::set<int> scores = saved.scores;
  for (const matcher::Outcome& outcome : need.verdicts->fitting_outcomes()) {
    scores.insert(ScoreOf(outcome, saved.need.strength));
  }
  if (saved.phase != Phase::kLabelling && scores == saved.scores) return;
  SavedNeed next = saved;
  next.scores = std::move(scores);
  if (next.phase == Phase::kLabelling) next.phase = Phase::kReady;
  store.Write(UpdateCall(store.ns(), next));
}

}  // namespace nodefit::steering
