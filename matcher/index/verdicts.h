#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "matcher/index/snapshot.h"
#include "matcher/needs/check.h"

namespace nodefit::matcher {

// The outcomes of one Check on every node of a snapshot. Most checks have two to four distinct
// outcomes, and take one or two bits a node. Thread-compatible.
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
  // each combination of InputClasses, within `budget` steps in all. Returns the steps
  // that it took.
  // REQUIRES: always the same check, and snapshots of one IndexBuilder.
  int64_t Update(const Check& check, const Snapshot& snapshot, int64_t budget,
                 PastBudget past_budget = PastBudget::kLeavePending);

  uint64_t version() const { return version_; }
  bool complete() const { return pending_.empty(); }
  const Bitmap& fits() const { return planes_[0]; }
  // Empty, and so shorter than fits(), if the table is complete.
  const Bitmap& pending() const { return pending_; }

  // Each distinct outcome has a number, which is odd if it fits. Plane i holds bit i of every
  // node's number, so plane 0 is fits().
  const std::vector<Bitmap>& planes() const { return planes_; }
  // REQUIRES: `slot` is occupied and not pending.
  uint32_t outcome_number(Slot slot) const;
  const Outcome& outcome(Slot slot) const { return NumberedOutcome(outcome_number(slot)); }
  const Outcome& NumberedOutcome(uint32_t number) const {
    return outcomes_[number % 2][number / 2];
  }
  // These may include outcomes that no node has any longer.
  const std::vector<Outcome>& unfit_outcomes() const { return outcomes_[0]; }
  const std::vector<Outcome>& fitting_outcomes() const { return outcomes_[1]; }

  size_t ApproximateBytes() const;

 private:
  class Updater;

  uint64_t version_ = 0;
  std::vector<Bitmap> planes_ = std::vector<Bitmap>(1);
  Bitmap pending_;
  std::array<std::vector<Outcome>, 2> outcomes_;
  size_t text_bytes_ = 0;
};

}  // namespace nodefit::matcher
