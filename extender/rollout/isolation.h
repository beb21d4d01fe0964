#pragma once

// When a pool is isolated, and when that ends. No I/O.

#include <map>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "extender/cluster/view.h"
#include "extender/rollout/state.h"

namespace nodefit::rollout {

// The nodes of a pool that declare some feature.
struct PoolReports {
  // A node that is not Ready is simply down, as spot nodes often are, and says nothing of its pool.
  std::set<std::string> ready;
  std::set<std::string> stale;  // Ready or not.
};

using Reports = std::map<std::string, PoolReports>;

Reports ReportsOf(const matcher::Snapshot& index);

// `state` with the pools isolated that have too many stale nodes, and without the acknowledgements
// of nodes that have recovered or left. An isolation never ends here.
State Advance(State state, const Reports& reports, const config::Config::Rollout& limits,
              absl::Time now);

// Ends an isolation, and acknowledges the nodes that led to it and those in `stale_now`.
PoolState Confirmed(PoolState pool, const std::set<std::string>& stale_now);

}  // namespace nodefit::rollout
