#include "extender/images/look_ups/state_table.h"

namespace nodefit::images {

const ImageRecord* StateTable::Find(const std::string& name) const {
  const Shard* shard = shards_[ShardOf(name)].get();
  if (shard == nullptr) return nullptr;
  const auto found = shard->find(name);
  return found != shard->end() ? &found->second->second : nullptr;
}

std::string StateTable::NameFor(const ImageKey& key) const {
  if (!anonymous_first || key.anonymous) return key.ToString();
  std::string shared_name = key.WithoutCredentials().ToString();
  const ImageRecord* shared = Find(shared_name);
  const bool has_finished = shared != nullptr && shared->has_finished();
  if (has_finished && !shared->state.inconclusive) return shared_name;
  std::string own_name = key.ToString();
  if (has_finished || Find(own_name) != nullptr) return own_name;
  return shared_name;
}

StateTable::Shard& StateTable::CopyShardWithout(const std::string& name) {
  std::shared_ptr<const Shard>& shard = shards_[ShardOf(name)];
  const auto copy = shard != nullptr ? std::make_shared<Shard>(*shard) : std::make_shared<Shard>();
  copy->erase(name);
  shard = copy;
  return *copy;
}

void StateTable::Put(const std::string& name, const ImageRecord& record) {
  // The key points into the value, so that copying a shard copies no text.
  const auto named = std::make_shared<const std::pair<std::string, ImageRecord>>(name, record);
  CopyShardWithout(name).emplace(named->first, named);
}

void StateTable::Erase(const std::string& name) { CopyShardWithout(name); }

}  // namespace nodefit::images
