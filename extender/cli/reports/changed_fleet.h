#pragma once

#include <cstdint>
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

// What becomes of the features that a file from `export-features` could not discover.
enum class Undiscovered : uint8_t { kStayAsTheyAre, kAreLost };

// The fleet after a change. Each view has an index of its own, so it needs a Decider of its own.
struct ChangedFleet {
  cluster::View likely;   // With Undiscovered::kStayAsTheyAre.
  cluster::View certain;  // With Undiscovered::kAreLost.
};

// `view` with the change made. A replaced node keeps its name, its pool, its taints and the labels
// that people gave it, and takes its model's hardware and software.
absl::StatusOr<ChangedFleet> ChangeFleet(const cluster::View& view, const FleetChange& change);

}  // namespace nodefit::reports
