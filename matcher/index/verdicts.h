#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "matcher/index/snapshot.h"
#include "matcher/needs/check.h"

namespace nodefit::matcher {

// The outcomes of one Check on every node of a snapshot. Thread-compatible.
class VerdictTable {
 public:
  enum class PastBudget {
    // The nodes not reached wait for a later Update(). The budget then bounds time and decides no
    // verdict, so patterns are charged their worst case.
    kLeavePending,
    // They are evaluated with an exhausted meter.
    kGiveUp,
  };

  // Brings the table to `snapshot`. Only nodes that changed or are pending are evaluated, once for
  // each distinct combination of their features, within `budget` steps in all. Returns the steps
  // that it took.
  // REQUIRES: always the same check, and snapshots of one IndexBuilder.
  int64_t Update(const Check& check, const Snapshot& snapshot, int64_t budget,
                 PastBudget past_budget = PastBudget::kLeavePending);

  uint64_t version() const { return version_; }
  bool complete() const { return complete_; }
  const Bitmap& fits() const { return fits_; }
  const Bitmap& pending() const { return pending_; }

  // REQUIRES: `slot` is occupied and not pending.
  const Outcome& outcome(Slot slot) const { return outcomes_[outcome_of_slot_[slot]]; }
  uint32_t outcome_index(Slot slot) const { return outcome_of_slot_[slot]; }
  // May include outcomes that no node has any longer.
  const std::vector<Outcome>& outcomes() const { return outcomes_; }

  size_t ApproximateBytes() const;

 private:
  class Updater;

  uint64_t version_ = 0;
  bool complete_ = true;
  Bitmap fits_;
  Bitmap pending_;
  std::vector<uint32_t> outcome_of_slot_;
  std::vector<Outcome> outcomes_;
  absl::flat_hash_map<Outcome, uint32_t> index_of_outcome_;
  size_t text_bytes_ = 0;
};

// Tables by the key of their check, the least recently used making way. Thread-compatible: each
// reading thread has its own, which is what keeps locks off the request path.
class VerdictCache {
 public:
  static constexpr size_t kUsualBytes = size_t{16} << 20;
  static constexpr size_t kSmallBytes = size_t{1} << 20;  // For work in the background.

  explicit VerdictCache(size_t max_bytes = kUsualBytes) : max_bytes_(max_bytes) {}

  // An empty table if the key is new.
  std::shared_ptr<VerdictTable> Get(const std::string& key);

  // Null if the key is new.
  const VerdictTable* Find(const std::string& key);
  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    std::shared_ptr<VerdictTable> table;
    uint64_t used;
  };

  void MakeRoom();

  size_t max_bytes_;
  absl::flat_hash_map<std::string, Entry> entries_;
  uint64_t uses_ = 0;
};

}  // namespace nodefit::matcher
