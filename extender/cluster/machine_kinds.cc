#include "extender/cluster/machine_kinds.h"

#include <set>

namespace nodefit::cluster {

void MachineKinds::Update(const matcher::Snapshot& index) {
  const matcher::Bitmap occupied = index.Occupied();
  const matcher::Bitmap changed = index.ChangedSince(version_);
  version_ = index.version();
  for (auto& [kind, nodes] : kinds_) {
    nodes.resize(occupied.size());
    for (size_t i = 0; i < nodes.size(); ++i) nodes[i] &= occupied[i] & ~changed[i];
  }
  matcher::ForEachSlot(changed, [&](matcher::Slot slot) {
    const matcher::Node& node = index.node(slot);
    matcher::Bitmap& nodes = kinds_[{MachineOf(node), node.published}];
    nodes.resize(occupied.size());
    nodes[slot / matcher::kSlotsPerPage] |= matcher::BitOf(slot);
  });
  std::erase_if(kinds_, [](const auto& each) { return !matcher::HasMore(each.second, {}); });
  mixed_ = Differ(occupied);
}

bool MachineKinds::Differ(const matcher::Bitmap& nodes) const {
  std::set<matcher::Platform> platforms;
  size_t published = 0;
  for (const auto& [kind, members] : kinds_) {
    bool is_among = false;
    for (size_t i = 0; i < std::min(nodes.size(), members.size()); ++i)
      is_among |= (nodes[i] & members[i]) != 0;
    if (!is_among || kind.first.platform.os != "linux") continue;
    platforms.insert(kind.first.platform);
    published += kind.second ? 1 : 0;
  }
  return platforms.size() > 1 || published > 1;
}

}  // namespace nodefit::cluster
