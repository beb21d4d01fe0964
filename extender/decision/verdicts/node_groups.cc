#include "extender/decision/verdicts/node_groups.h"

#include <utility>

#include "absl/container/flat_hash_map.h"

namespace nodefit::decision {

void NodeGroups::Update(const cluster::View& view) {
  const matcher::Snapshot& index = *view.index;
  if (config_ == view.config && version_ == index.version()) return;
  const size_t pages = index.pages().size();
  const bool mostly_unused = groups_.size() > 2 * pages * matcher::kSlotsPerPage;
  if (config_ != view.config || index.version() < version_ || mostly_unused) *this = {};
  config_ = view.config;
  group_of_slot_.resize(pages * matcher::kSlotsPerPage);
  enforced_.resize(pages);
  const matcher::Bitmap changed = index.ChangedSince(std::exchange(version_, index.version()));
  for (size_t i = 0; i < pages; ++i) enforced_[i] &= index.pages()[i]->occupied & ~changed[i];

  // Nodes of one group share that feature, so its address spares reading the names again.
  absl::flat_hash_map<const matcher::Feature*, std::pair<uint32_t, bool>> seen;
  matcher::ForEachSlot(changed, [&](matcher::Slot slot) {
    const auto [found, is_new] =
        seen.try_emplace(index.node(slot).features.Find(cluster::kGroupFeature));
    auto& [group_index, enforced] = found->second;
    if (is_new) {
      const NodeGroup group = NodeGroup::Of(index.node(slot));
      group_index = index_of_group_.try_emplace(group, groups_.size()).first->second;
      if (group_index == groups_.size()) groups_.push_back(group);
      enforced = config_->PoolMode(group.pool) == config::Mode::kEnforce;
    }
    group_of_slot_[slot] = group_index;
    if (enforced) enforced_[slot / matcher::kSlotsPerPage] |= matcher::BitOf(slot);
  });
}

}  // namespace nodefit::decision
