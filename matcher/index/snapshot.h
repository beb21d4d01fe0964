#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "matcher/features/feature_set.h"
#include "matcher/index/bitmap.h"
#include "matcher/index/name_hash.h"

namespace nodefit::matcher {

struct Node {
  // The feature as evaluation sees it: null if absent, Feature::Unknown() if not yet published.
  const Feature* Input(absl::string_view feature) const;

  bool operator==(const Node& other) const = default;

  std::string name;
  FeatureSet features;
  // Whether NFD has reported, so that a feature which is not here is known to be absent.
  bool published = false;
};

// The nodes of 64 consecutive slots. Snapshots share a page until one of its nodes changes.
struct Page {
  // A feature, and the page's nodes that have it.
  struct Cell {
    const Feature* feature;
    uint64_t slots;
  };
  // The distinct features of one name. A new spec is evaluated from these, not node by node.
  struct Column {
    std::string feature;
    std::vector<Cell> cells;
  };

  // Null if no node of the page has the feature. Most pages have the same columns, so the
  // position `hint` is tried first, and is then set for the next page.
  const Column* FindColumn(absl::string_view feature, size_t& hint) const;

  uint64_t occupied = 0;   // One bit for each slot that holds a node.
  uint64_t published = 0;  // One bit for each node whose Node::published is true.
  // The version of the snapshot in which any node of this page last changed.
  uint64_t changed_in = 0;
  // The same for each of its slots. Together they let a reader find what is new since it last
  // looked, without comparing nodes.
  std::array<uint64_t, kSlotsPerPage> slot_changed_in = {};
  std::array<std::shared_ptr<const Node>, kSlotsPerPage> nodes;
  std::vector<Column> columns;  // In order of feature.
};

// Finds a slot by node name, with open addressing. An entry is 0, or the slot plus one under the
// top bits of the name's hash, which spare most comparisons of names.
struct NameTable {
  static constexpr uint32_t kSlotMask = (uint32_t{1} << 24) - 1;

  static size_t Hash(absl::string_view name) { return HashName(name); }
  static uint32_t Tag(size_t hash) { return static_cast<uint32_t>(hash >> 32) & ~kSlotMask; }
  static Slot SlotOf(uint32_t entry) { return (entry & kSlotMask) - 1; }

  // Among the slots whose names may have that hash, the one that `is_wanted`, or kNoSlot.
  template <typename Predicate>
  Slot Probe(size_t hash, Predicate is_wanted) const {
    const size_t mask = entries.size() - 1;
    for (size_t at = hash & mask; entries[at] != 0; at = (at + 1) & mask) {
      if ((entries[at] & ~kSlotMask) == Tag(hash) && is_wanted(SlotOf(entries[at])))
        return SlotOf(entries[at]);
    }
    return kNoSlot;
  }

  std::vector<uint32_t> entries = std::vector<uint32_t>(16);  // A power of two; under half full.
  // These two follow from the pages, so that a filter call need not visit any.
  std::vector<uint64_t> hash_of_slot = {0};  // 0 for a free slot. The last is always free.
  Bitmap occupied;
};

// All nodes at one moment. Thread-safe: immutable, and reading takes no lock.
class Snapshot {
 public:
  // Rises with each snapshot of one IndexBuilder.
  uint64_t version() const { return version_; }
  size_t node_count() const { return node_count_; }
  const std::vector<std::shared_ptr<const Page>>& pages() const { return pages_; }

  // kNoSlot if there is no such node.
  Slot Find(absl::string_view name) const;
  // Find() for the names with these results of HashName(), many times faster. It reads no stored
  // name, but takes two with the same 64-bit hash for equal.
  void FindAll(absl::Span<const uint64_t> hashes, std::vector<Slot>& slots) const;

  // REQUIRES: `slot` is occupied.
  const Node& node(Slot slot) const {
    return *pages_[slot / kSlotsPerPage]->nodes[slot % kSlotsPerPage];
  }

  Bitmap Occupied() const { return names_->occupied; }
  // The occupied slots that have changed since the snapshot of that version.
  Bitmap ChangedSince(uint64_t earlier) const;

 private:
  friend class IndexBuilder;

  uint64_t version_ = 0;
  size_t node_count_ = 0;
  std::vector<std::shared_ptr<const Page>> pages_;
  std::shared_ptr<const NameTable> names_ = std::make_shared<NameTable>();
};

}  // namespace nodefit::matcher
