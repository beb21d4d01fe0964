#include "extender/rollout/isolation_monitor.h"

#include <algorithm>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "extender/io/kube/write_result.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"

namespace nodefit::rollout {

IsolationMonitor::IsolationMonitor(const control::Context& context, cluster::Source& source)
    : Controller(context, {"isolation", 1, 4}, {&context.views.changed()}),
      context_(context),
      source_(source),
      isolated_count_(context.registry.gauge(
          {"nodefit_isolated_pools", "Pools closed to Pods that need a declared feature."})),
      state_healthy_(
          context.registry.gauge({"nodefit_rollout_state_healthy",
                                  "0 while the rollout ConfigMap cannot be read or written."})) {
  source_.IsolateEveryPool();
  const StateStore store(context_.api, *context_.views.Latest()->config);
  if (const auto stored = Read(store, absl::Seconds(2))) Apply(stored->state);
  state_healthy_.Set(read_failures_.failing() ? 0 : 1);
  source_.Flush();
}

absl::Duration IsolationMonitor::Reconcile() {
  const cluster::ViewPtr view = context_.views.Latest();
  WarnIfNothingIsDeclared(*view);
  const StateStore store(context_.api, *view->config, &context_.queue.stopping());
  if (std::exchange(watched_path_, store.WatchPath()) != store.WatchPath()) {
    watch_.emplace(kube::Reflector::Options{.resource = "rollout_state",
                                            .path = watched_path_,
                                            .watch_timeout = view->config->watch_timeout},
                   context_.api, static_cast<kube::Store&>(*this), context_.registry);
    watch_->Start();
  }
  // It goes through all nodes, which is too much for each change of one.
  const bool has_changed = state_changed_.exchange(false);
  if (!has_changed && Now() < next_pass_) return next_pass_ - Now();
  const absl::Duration pause = std::min(absl::Seconds(2), view->config->declared.stale_after / 4);
  next_pass_ = Now() + pause;
  if (!has_changed && !MustKeepReading(*view)) return kIdle;
  Settle(store);
  state_healthy_.Set(read_failures_.failing() || write_failures_.failing() ? 0 : 1);
  return pause;
}

// While etcd is down or full, watches stay open and heartbeats grow old. So as long as any node
// looks stale, only a read can tell whether that is to be believed.
bool IsolationMonitor::MustKeepReading(const cluster::View& view) {
  if (read_failures_.failing() || write_failures_.failing() || !unsaved_.empty() ||
      has_acknowledgements_ || watch_->reflector().healthy_since() == absl::InfiniteFuture()) {
    return true;
  }
  const Reports reports = ReportsOf(*view.index);
  return std::any_of(reports.begin(), reports.end(),
                     [](const auto& pool) { return !pool.second.stale.empty(); });
}

void IsolationMonitor::NoteChange() {
  state_changed_ = true;
  Poke();
}

void IsolationMonitor::Settle(const StateStore& store) {
  const std::optional<StateStore::Stored> stored = Read(store, absl::Seconds(10));
  if (!stored) return;
  State next = stored->state;
  for (const std::string& name : IsolatedPools(next)) unsaved_.erase(name);
  for (const auto& [name, pool] : unsaved_) next[name] = pool;
  const State before_judging = next;
  // The read may have taken long, so the view is taken only now.
  if (const cluster::ViewPtr latest = source_.views().Latest(); MayJudge(*latest)) {
    next = Judge(next, *latest);
  }
  if (next == stored->state) {
    write_failures_.Reset();
  } else if (!Save(store, *stored, next)) {
    next = before_judging;
  }
  Apply(next);
}

std::optional<StateStore::Stored> IsolationMonitor::Read(const StateStore& store,
                                                         absl::Duration timeout) {
  absl::StatusOr<StateStore::Stored> stored = store.Read(timeout);
  const bool is_news = read_failures_.IsNewFailure(stored.status());
  if (stored.ok()) return *std::move(stored);
  last_fault_ = Now();
  if (is_news) {
    Log(LogLevel::kWarning,
        isolated_ ? "cannot read the rollout state; the last one read stays in force"
                  : "cannot read the rollout state; until then every pool counts as isolated for "
                    "Pods that need a declared feature",
        {{"error", stored.status().message()}});
  }
  return std::nullopt;
}

// After an outage every heartbeat is old until the kubelets have had time to report again, which
// they do at least every five minutes. A failed read or write of the state counts as an outage too:
// while etcd is down or full, watches stay open.
bool IsolationMonitor::MayJudge(const cluster::View& view) const {
  const absl::Duration grace = std::min(view.config->declared.stale_after, absl::Minutes(6));
  return view.synced && Now() - std::max(source_.NodesHealthySince(), last_fault_) >= grace;
}

State IsolationMonitor::Judge(const State& state, const cluster::View& view) {
  const config::Config& config = *view.config;
  Reports reports = ReportsOf(*view.index);
  State next = Advance(state, reports, config.rollout, WallTime());
  if (IsolatedPools(next) == IsolatedPools(state)) return next;

  // A watch can fall silent without failing, so a consistent list has the last word.
  if (Now() < next_list_) return state;
  const bool listed = DropRecovered(reports, config).ok();
  next = listed ? Advance(state, reports, config.rollout, WallTime()) : state;
  if (IsolatedPools(next) == IsolatedPools(state)) {
    next_list_ = Now() + std::min(config.declared.stale_after, absl::Minutes(1));
  }
  return next;
}

absl::Status IsolationMonitor::DropRecovered(Reports& reports, const config::Config& config) {
  const absl::Time cutoff = WallTime() - config.declared.stale_after;
  const cluster::ObjectReader reader{matcher::FeaturePool()};
  std::set<std::string> ready;
  std::set<std::string> stale;
  const auto visit = [&](const doc::Value& object) {
    const absl::StatusOr<cluster::NodeObject> node = reader.ReadNode(object);
    if (node.ok() && node->ready) ready.insert(node->name);
    if (node.ok() && node->heartbeat < cutoff) stale.insert(node->name);
  };
  NODEFIT_RETURN_IF_ERROR(
      context_.api.List(cluster::kNodesPath, visit, &context_.queue.stopping()));
  for (auto& [name, pool] : reports) {
    std::erase_if(pool.ready, [&](const std::string& node) { return !ready.contains(node); });
    std::erase_if(pool.stale, [&](const std::string& node) { return !stale.contains(node); });
  }
  return absl::OkStatus();
}

bool IsolationMonitor::Save(const StateStore& store, const StateStore::Stored& stored,
                            const State& next) {
  const absl::Status status = store.Replace(stored, next);
  // Another replica or a confirmation came first. The next pass starts from what it wrote.
  if (absl::IsAborted(status) || absl::IsCancelled(status)) return true;
  const bool is_news = write_failures_.IsNewFailure(status);
  if (status.ok()) {
    unsaved_.clear();
    return true;
  }
  // Where our write fails like this, so do the kubelets' heartbeats.
  if (kube::ResultOf(status) == kube::WriteResult::kUnavailable) {
    last_fault_ = Now();
    Log(LogLevel::kWarning,
        "cannot write the rollout state; taking that for an outage, which isolates no pool",
        {{"error", status.message()}});
    return false;
  }
  const std::set<std::string> saved = IsolatedPools(stored.state);
  for (const auto& [name, pool] : next) {
    if (pool.isolated() && !saved.contains(name)) unsaved_[name] = pool;
  }
  if (!is_news) return true;
  Log(LogLevel::kError,
      "cannot write the rollout state; a new isolation holds in this replica only",
      {{"error", status.message()}});
  return true;
}

void IsolationMonitor::Apply(const State& state) {
  has_acknowledgements_ = std::any_of(state.begin(), state.end(), [](const auto& pool) {
    return !pool.second.acknowledged.empty();
  });
  std::set<std::string> pools = IsolatedPools(state);
  if (pools == isolated_) return;
  const std::set<std::string> before = isolated_.value_or(std::set<std::string>());
  for (const std::string& name : pools) {
    if (before.contains(name)) continue;
    Log(LogLevel::kWarning,
        "a pool is isolated for Pods that need a declared feature, until `nodefit rollout confirm`",
        {{"pool", name}, {"stale_nodes", state.at(name).stale.size()}});
  }
  for (const std::string& name : before) {
    if (!pools.contains(name)) Log(LogLevel::kInfo, "a pool's isolation ended", {{"pool", name}});
  }
  source_.SetIsolatedPools(pools);
  source_.Flush();
  isolated_count_.Set(static_cast<double>(pools.size()));
  isolated_ = std::move(pools);
}

// `serve` may not write Nodes, so it cannot try the field out as `doctor` does.
void IsolationMonitor::WarnIfNothingIsDeclared(const cluster::View& view) {
  if (storage_settled_ || !view.synced || !view.server_version) return;
  const bool too_old = *view.server_version < matcher::Version{.numbers = {1, 35, 0}};
  if (!too_old && view.index->node_count() == 0) return;
  storage_settled_ = true;
  if (!ReportsOf(*view.index).empty()) return;
  const auto& numbers = view.server_version->numbers;
  Log(LogLevel::kWarning,
      too_old
          ? "this cluster cannot store declared features, which takes Kubernetes 1.35 or "
            "later: no node fits a Pod whose annotation or spec names one; see `nodefit doctor`"
          : "no node declares a feature, so this cluster probably cannot store declared "
            "features: no node fits a Pod whose annotation or spec names one; see `nodefit doctor`",
      {{"server", absl::StrCat(numbers[0], ".", numbers[1])}});
}

}  // namespace nodefit::rollout
