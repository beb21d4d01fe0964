#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "matcher/index/verdicts.h"

namespace nodefit::matcher {

// Tables by the key of their check. Thread-compatible: each reading thread has its own, which is
// what keeps locks off the request path.
//
// When it is full, the less recently used of two random tables makes way. Always taking the least
// recently used would lose every table just before its turn, once a few too many take turns.
class VerdictCache {
 public:
  static constexpr size_t kUsualBytes = size_t{32} << 20;
  static constexpr size_t kSmallBytes = size_t{1} << 20;  // For work in the background.

  explicit VerdictCache(size_t max_bytes = kUsualBytes) : max_bytes_(max_bytes) {}

  // An empty table if the key is new. The table's size is taken at the next call, so the caller
  // should update it before that.
  std::shared_ptr<VerdictTable> Get(const std::string& key);

  // Null if the key is new.
  const VerdictTable* Find(const std::string& key);
  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    std::string key;
    VerdictTable table;
    uint64_t used = 0;
    size_t bytes = 0;  // What it counts for in bytes_.
  };

  void Recount(Entry& entry);
  void EvictOne();

  size_t max_bytes_;
  size_t bytes_ = 0;
  uint64_t uses_ = 0;
  std::vector<std::shared_ptr<Entry>> entries_;
  absl::flat_hash_map<absl::string_view, std::shared_ptr<Entry>> entry_of_key_;
  Entry* last_given_ = nullptr;
  std::minstd_rand random_;
};

}  // namespace nodefit::matcher
