#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "extender/decision/eligibility/placement.h"
#include "extender/decision/pods/pod.h"

namespace nodefit::workloads {

// Whether the Pod exists for the sake of one node, as a DaemonSet's or a static Pod does.
bool IsTiedToItsNode(const doc::Value& pod);

// Pods, grouped by all that decides where they can run. Each group is a *shape*. A large cluster
// has few, so each is kept and decided on once. Thread-compatible.
class Shapes {
 public:
  // Returns the position of the Pod's shape. A bound Pod that is tied to its node gets a placement
  // that allows any, since its own differs from node to node. A Pod is judged as a new one would
  // be, however long it has waited.
  size_t Add(const doc::Value& object, const cluster::View& view, bool is_template = false);

  size_t size() const { return pods_.size(); }
  // One Pod for each shape, without a name, uid or node.
  const std::vector<decision::Pod>& pods() const { return pods_; }
  const decision::Placement& placement(size_t shape) const { return *placements_[shape]; }
  // How many Pods have been added with that shape.
  size_t count(size_t shape) const { return counts_[shape]; }

 private:
  std::vector<decision::Pod> pods_;
  std::vector<const decision::Placement*> placements_;
  std::vector<size_t> counts_;
  absl::flat_hash_map<decision::PlacementSpec, std::unique_ptr<const decision::Placement>>
      distinct_;
  // The shapes that have a given hash of their namespace, images and commands.
  std::multimap<std::pair<size_t, const decision::Placement*>, size_t> candidates_;
};

}  // namespace nodefit::workloads
