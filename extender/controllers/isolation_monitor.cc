#include "extender/controllers/isolation_monitor.h"

#include <algorithm>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/base/log.h"
#include "extender/base/pacing.h"
#include "matcher/base/status_macros.h"

namespace nodefit::controllers {

using rollout::Advance;
using rollout::IsolatedPools;
using rollout::Reports;
using rollout::ReportsOf;
using rollout::State;
using rollout::StateStore;

IsolationMonitor::IsolationMonitor(const Context& context, cluster::Source& source)
    : api_(context.api),
      stopping_(context.queue.stopping()),
      source_(source),
      isolated_count_(context.registry.gauge(
          {"nodefit_isolated_pools", "Pools closed to Pods that need a declared feature."})),
      state_healthy_(
          context.registry.gauge({"nodefit_rollout_state_healthy",
                                  "0 while the rollout ConfigMap cannot be read or written."})) {
  source_.IsolateEveryPool();
  const StateStore store(api_, *source_.views().Latest()->config);
  if (const auto stored = Read(store, absl::Seconds(2))) Apply(stored->state);
  state_healthy_.Set(read_error_.ok() ? 1 : 0);
  source_.Flush();
  context.queue.Add(context.queue.AddLane({"isolation"}), "", [this] {
    const cluster::ViewPtr view = source_.views().Latest();
    WarnIfNothingIsDeclared(*view);
    Poll(*view);
    state_healthy_.Set(read_error_.ok() && write_error_.ok() ? 1 : 0);
    return std::min(absl::Seconds(2), view->config->declared.stale_after / 4);
  });
}

void IsolationMonitor::Poll(const cluster::View& view) {
  const StateStore store(api_, *view.config, &stopping_);
  const std::optional<StateStore::Stored> stored = Read(store, absl::Seconds(10));
  if (!stored) return;
  State next = stored->state;
  for (const std::string& name : IsolatedPools(next)) unsaved_.erase(name);
  for (const auto& [name, pool] : unsaved_) next[name] = pool;
  const State before_judging = next;
  // The read may have taken long, so `view` is not the one to judge by.
  if (const cluster::ViewPtr latest = source_.views().Latest(); MayJudge(*latest)) {
    next = Judge(next, *latest);
  }
  if (next == stored->state) {
    write_error_ = absl::OkStatus();
  } else if (!Save(store, *stored, next)) {
    next = before_judging;
  }
  Apply(next);
}

std::optional<StateStore::Stored> IsolationMonitor::Read(const StateStore& store,
                                                         absl::Duration timeout) {
  absl::StatusOr<StateStore::Stored> stored = store.Read(timeout);
  const bool changed = std::exchange(read_error_, stored.status()).code() != stored.status().code();
  if (stored.ok()) return *std::move(stored);
  last_fault_ = SteadyNow();
  if (changed && !absl::IsCancelled(read_error_)) {
    Log(LogLevel::kWarning,
        isolated_ ? "cannot read the rollout state; the last one read stays in force"
                  : "cannot read the rollout state; until then every pool counts as isolated for "
                    "Pods that need a declared feature",
        {{"error", read_error_.message()}});
  }
  return std::nullopt;
}

// After an outage every heartbeat is old until the kubelets have had time to report again, which
// they do at least every five minutes. A failed read or write of the state counts as an outage too:
// while etcd is down or full, watches stay open.
bool IsolationMonitor::MayJudge(const cluster::View& view) const {
  const absl::Duration grace = std::min(view.config->declared.stale_after, absl::Minutes(6));
  return view.synced && SteadyNow() - std::max(source_.NodesHealthySince(), last_fault_) >= grace;
}

State IsolationMonitor::Judge(const State& state, const cluster::View& view) {
  const config::Config& config = *view.config;
  Reports reports = ReportsOf(*view.index);
  State next = Advance(state, reports, config.rollout, absl::Now());
  if (IsolatedPools(next) == IsolatedPools(state)) return next;

  // A watch can fall silent without failing, so a consistent list has the last word.
  if (SteadyNow() < next_list_) return state;
  const bool listed = DropRecovered(reports, config).ok();
  next = listed ? Advance(state, reports, config.rollout, absl::Now()) : state;
  if (IsolatedPools(next) == IsolatedPools(state)) {
    next_list_ = SteadyNow() + std::min(config.declared.stale_after, absl::Minutes(1));
  }
  return next;
}

absl::Status IsolationMonitor::DropRecovered(Reports& reports, const config::Config& config) {
  const absl::Time cutoff = absl::Now() - config.declared.stale_after;
  const cluster::ObjectReader reader{matcher::FeaturePool()};
  std::set<std::string> ready;
  std::set<std::string> stale;
  const auto visit = [&](const doc::Value& object) {
    const absl::StatusOr<cluster::NodeObject> node = reader.ReadNode(object);
    if (node.ok() && node->ready) ready.insert(node->name);
    if (node.ok() && node->heartbeat < cutoff) stale.insert(node->name);
  };
  NODEFIT_RETURN_IF_ERROR(api_.List(cluster::kNodesPath, visit, &stopping_));
  for (auto& [name, pool] : reports) {
    std::erase_if(pool.ready, [&](const std::string& node) { return !ready.contains(node); });
    std::erase_if(pool.stale, [&](const std::string& node) { return !stale.contains(node); });
  }
  return absl::OkStatus();
}

bool IsolationMonitor::Save(const StateStore& store, const StateStore::Stored& stored,
                            const State& next) {
  const absl::Status status = store.Replace(stored, next);
  // Another replica or a confirmation came first. The next poll starts from what it wrote.
  if (absl::IsAborted(status) || absl::IsCancelled(status)) return true;
  const bool changed = std::exchange(write_error_, status).code() != status.code();
  if (status.ok()) {
    unsaved_.clear();
    return true;
  }
  // Where our write fails like this, so do the kubelets' heartbeats.
  if (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
      absl::IsResourceExhausted(status)) {
    last_fault_ = SteadyNow();
    Log(LogLevel::kWarning,
        "cannot write the rollout state; taking that for an outage, which isolates no pool",
        {{"error", status.message()}});
    return false;
  }
  const std::set<std::string> saved = IsolatedPools(stored.state);
  for (const auto& [name, pool] : next) {
    if (pool.isolated() && !saved.contains(name)) unsaved_[name] = pool;
  }
  if (!changed) return true;
  Log(LogLevel::kError,
      "cannot write the rollout state; a new isolation holds in this replica only",
      {{"error", status.message()}});
  return true;
}

void IsolationMonitor::Apply(const State& state) {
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

}  // namespace nodefit::controllers
