#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "extender/cluster/view.h"

namespace nodefit::decision {

// The nodes of one pool whose kubelets have one minor version. Metrics count by these.
struct NodeGroup {
  static NodeGroup Of(const matcher::Node& node) {
    return {std::string(cluster::PoolOf(node)), std::string(cluster::KubeletMinorOf(node))};
  }

  auto operator<=>(const NodeGroup& other) const = default;

  std::string pool;
  std::string kubelet_minor;
};

// Which group each node is in, and whether its pool is in Enforce mode. Thread-compatible.
class NodeGroups {
 public:
  // Looks only at the nodes that changed since the last call, unless the config has.
  // REQUIRES: the views of all calls come from one cluster::Source.
  void Update(const cluster::View& view);

  // May include groups that no node is in any longer.
  const std::vector<NodeGroup>& groups() const { return groups_; }
  // A position in groups(). REQUIRES: `slot` is occupied.
  uint32_t IndexOf(matcher::Slot slot) const { return group_of_slot_[slot]; }
  const matcher::Bitmap& enforced() const { return enforced_; }

 private:
  config::ConfigPtr config_;
  uint64_t version_ = 0;
  std::vector<NodeGroup> groups_;
  std::map<NodeGroup, uint32_t> index_of_group_;
  std::vector<uint32_t> group_of_slot_;
  matcher::Bitmap enforced_;
};

}  // namespace nodefit::decision
