#include "extender/rollout/isolation.h"

#include "matcher/base/timestamp.h"
#include "matcher/features/names.h"

namespace nodefit::rollout {

Reports ReportsOf(const matcher::Snapshot& index) {
  Reports reports;
  matcher::ForEachSlot(index.Occupied(), [&](matcher::Slot slot) {
    const matcher::Node& node = index.node(slot);
    if (node.features.Find(matcher::kDeclaredFeatures)->flags().size() == 0) return;
    PoolReports& pool = reports[std::string(cluster::PoolOf(node))];
    if (cluster::HasTrustFlag(node, "ready")) pool.ready.insert(node.name);
    if (cluster::HasTrustFlag(node, "stale")) pool.stale.insert(node.name);
  });
  return reports;
}

State Advance(State state, const Reports& reports, const config::Config::Rollout& limits,
              absl::Time now) {
  for (auto& [name, pool] : state) {
    const auto found = reports.find(name);
    std::erase_if(pool.acknowledged, [&](const std::string& node) {
      return found == reports.end() || !found->second.stale.contains(node);
    });
  }
  for (const auto& [name, nodes] : reports) {
    PoolState& pool = state[name];
    if (pool.isolated()) continue;
    std::set<std::string> stale;
    double counted = 0;
    for (const std::string& node : nodes.ready) {
      if (pool.acknowledged.contains(node)) continue;
      ++counted;
      if (nodes.stale.contains(node)) stale.insert(node);
    }
    const auto count = static_cast<int64_t>(stale.size());
    if (count < limits.isolation_min_nodes ||
        static_cast<double>(count) / counted < limits.isolation_min_share) {
      continue;
    }
    pool.isolated_at = Timestamp(now);
    pool.stale = std::move(stale);
  }
  std::erase_if(state, [](const auto& pool) { return pool.second == PoolState(); });
  return state;
}

PoolState Confirmed(PoolState pool, const std::set<std::string>& stale_now) {
  pool.acknowledged.merge(pool.stale);
  pool.acknowledged.insert(stale_now.begin(), stale_now.end());
  return {.acknowledged = std::move(pool.acknowledged)};
}

}  // namespace nodefit::rollout
