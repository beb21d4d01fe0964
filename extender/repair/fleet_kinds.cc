#include "extender/repair/fleet_kinds.h"

#include <algorithm>
#include <array>
#include <utility>

namespace nodefit::repair {

void FleetKinds::Update(std::shared_ptr<const matcher::Snapshot> index) {
  if (index == index_) return;
  index_ = std::move(index);
  members_.clear();
  const std::vector<std::string> names = lessons::Kind::Features();
  // Nodes share their features, so few kinds are worked out.
  absl::flat_hash_map<std::array<const matcher::Feature*, 3>, Member*> by_features;
  std::map<lessons::Kind, Member> by_kind;
  matcher::ForEachSlot(index_->Occupied(), [&](matcher::Slot slot) {
    const matcher::Node& node = index_->node(slot);
    const std::array features = {node.Input(names[0]), node.Input(names[1]), node.Input(names[2])};
    Member*& example = by_features[features];
    if (example == nullptr) {
      const auto kind = std::make_shared<const lessons::Kind>(lessons::Kind::Of(features));
      example = &by_kind.try_emplace(*kind, Member{&node.name, slot, kind}).first->second;
    }
    const Member& member = members_[IdOf(node.name)] = {&node.name, slot, example->kind};
    if (node.name < *example->name) *example = member;
  });
  examples_.clear();
  for (auto& [kind, example] : by_kind) examples_.push_back(std::move(example));
}

bool FleetKinds::AllowsOneOf(const decision::Placement& placement,
                             const std::set<const lessons::Kind*>& kinds) const {
  return std::any_of(members_.begin(), members_.end(), [&](const auto& each) {
    return kinds.contains(each.second.kind.get()) &&
           placement.Allows(index_->node(each.second.slot));
  });
}

const FleetKinds::Member* FleetKinds::Find(Id node) const {
  const auto found = members_.find(node);
  return found == members_.end() ? nullptr : &found->second;
}

}  // namespace nodefit::repair
