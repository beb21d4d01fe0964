#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/cluster/view.h"

namespace nodefit::reports {

// The flags of `nodefit what-if` that change nodes.
struct FleetChange {
  std::vector<std::string> removed_pools;
  // Each is POOL=NODE, or POOL=FILE with what `export-features` prints.
  std::vector<std::string> replaced_pools;
};

// `view` with the change made. A replaced node keeps its name, its pool, its taints and the labels
// that people gave it, and takes its model's hardware and software. The result has an index of its
// own, so it needs a Decider of its own.
absl::StatusOr<cluster::View> ChangeFleet(const cluster::View& view, const FleetChange& change);

}  // namespace nodefit::reports
