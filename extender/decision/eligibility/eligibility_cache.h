#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "extender/decision/eligibility/placement.h"

namespace nodefit::decision {

// The eligible nodes for each shape of Pod that was asked about lately. On a newer snapshot, only
// the nodes that changed are looked at again. Thread-compatible.
class EligibilityCache {
 public:
  // Past this it starts anew.
  static constexpr size_t kMaxBytes = size_t{4} << 20;
  // A placement that takes more than this over all nodes would hold up a scheduling call. Every
  // node then counts as eligible, so that a presumed need stays in force until it lapses.
  static constexpr size_t kMaxComparisons = 2'000'000;

  // Valid until the next call. REQUIRES: all snapshots come from one IndexBuilder.
  const matcher::Bitmap& Of(const PlacementSpec& spec, const matcher::Snapshot& index);

  // How many times it has looked at a node.
  uint64_t nodes_visited() const { return nodes_visited_; }

 private:
  struct Entry {
    Placement placement;
    matcher::Bitmap eligible;
    uint64_t version = 0;
  };

  absl::flat_hash_map<PlacementSpec, Entry> entries_;
  size_t bytes_ = 0;
  uint64_t nodes_visited_ = 0;
};

}  // namespace nodefit::decision
