#include "matcher/index/verdict_cache.h"

#include <utility>

namespace nodefit::matcher {

std::shared_ptr<VerdictTable> VerdictCache::Get(const std::string& key) {
  if (last_given_ != nullptr) Recount(*std::exchange(last_given_, nullptr));
  while (bytes_ > max_bytes_ && entries_.size() > 1) EvictOne();
  auto found = entry_of_key_.find(key);
  if (found == entry_of_key_.end()) {
    const std::shared_ptr<Entry>& added =
        entries_.emplace_back(std::make_shared<Entry>(Entry{key}));
    found = entry_of_key_.emplace(added->key, added).first;
  }
  const std::shared_ptr<Entry>& entry = found->second;
  entry->used = ++uses_;
  last_given_ = entry.get();
  return {entry, &entry->table};
}

const VerdictTable* VerdictCache::Find(const std::string& key) {
  const auto found = entry_of_key_.find(key);
  if (found == entry_of_key_.end()) return nullptr;
  found->second->used = ++uses_;
  return &found->second->table;
}

void VerdictCache::Recount(Entry& entry) {
  bytes_ -= entry.bytes;
  entry.bytes = sizeof(Entry) + entry.key.size() + entry.table.ApproximateBytes();
  bytes_ += entry.bytes;
}

void VerdictCache::EvictOne() {
  const size_t first = random_() % entries_.size();
  const size_t second = (first + 1 + random_() % (entries_.size() - 1)) % entries_.size();
  std::swap(entries_[entries_[first]->used < entries_[second]->used ? first : second],
            entries_.back());
  bytes_ -= entries_.back()->bytes;
  entry_of_key_.erase(entries_.back()->key);
  entries_.pop_back();
}

}  // namespace nodefit::matcher
