#include "matcher/index/verdicts.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "matcher/index/input_classes.h"

namespace nodefit::matcher {

// One call of Update(). Feature addresses are compared only within it, while the snapshot keeps
// them alive.
class VerdictTable::Updater {
 public:
  Updater(VerdictTable& table, const Check& check, int64_t budget, PastBudget past_budget)
      : table_(table),
        check_(check),
        budget_(budget),
        may_wait_(past_budget == PastBudget::kLeavePending),
        meter_(0, may_wait_ ? WorkMeter::Pricing::kWorstCase : WorkMeter::Pricing::kUsual) {
    std::vector<std::string> features = check.Features();
    classes_.reserve(features.size());
    for (std::string& feature : features)
      classes_.emplace_back(check, classes_.size(), std::move(feature));
    inputs_.resize(classes_.size());
    class_ids_.resize(classes_.size());
  }

  // Evaluates the page's pending slots. Returns false if the budget ran out.
  bool UpdatePage(const Page& page, size_t number) {
    if (may_wait_ && budget_ <= 0) return false;
    uint64_t& left = table_.pending_[number];
    for (InputClasses& each : classes_) each.Sort(page, left, meter_, memo_, budget_);
    while (left != 0) {
      // The first node that is left, and all that the check cannot tell from it.
      const uint64_t first = BitOf(std::countr_zero(left));
      uint64_t alike = left;
      for (size_t i = 0; i < classes_.size(); ++i) {
        const InputClasses::Class& found = classes_[i].Of(first);
        class_ids_[i] = found.id;
        inputs_[i] = found.example;
        alike &= found.slots;
      }
      const std::optional<uint32_t> outcome = OutcomeOfClasses();
      if (!outcome) return false;
      Store(*outcome, number, alike);
      left &= ~alike;
    }
    return true;
  }

  int64_t budget_left() const { return budget_; }

 private:
  std::optional<uint32_t> OutcomeOfClasses() {
    constexpr size_t kMaxRememberedIds = 500'000;
    budget_ -= static_cast<int64_t>(inputs_.size());
    if (const auto known = outcome_of_ids_.find(class_ids_); known != outcome_of_ids_.end()) {
      return known->second;
    }
    meter_.Restart(std::min(budget_, kMaxStepsPerNode));
    Outcome outcome = check_.Evaluate(inputs_, meter_, memo_);
    budget_ -= meter_.spent();
    if (may_wait_ && meter_.exhausted()) return std::nullopt;
    if (outcome_of_ids_.size() * inputs_.size() > kMaxRememberedIds) outcome_of_ids_.clear();
    return outcome_of_ids_[class_ids_] = NumberOf(std::move(outcome));
  }

  uint32_t NumberOf(Outcome outcome) {
    const size_t fits = outcome.fits ? 1 : 0;
    std::vector<Outcome>& listed = table_.outcomes_[fits];
    // The table keeps no map of its own, which would double its size.
    absl::flat_hash_map<Outcome, uint32_t>& positions = positions_[fits];
    for (size_t i = positions.size(); i < listed.size(); ++i) positions.emplace(listed[i], i);
    const auto [entry, added] = positions.try_emplace(outcome, listed.size());
    if (added) {
      table_.text_bytes_ += outcome.text.size() + outcome.demand.size();
      listed.push_back(std::move(outcome));
    }
    return entry->second * 2 + fits;
  }

  // REQUIRES: those slots of the page are clear in every plane.
  void Store(uint32_t outcome, size_t page, uint64_t slots) {
    std::vector<Bitmap>& planes = table_.planes_;
    for (size_t bit = 0; outcome >> bit != 0; ++bit) {
      if (bit == planes.size()) planes.emplace_back(table_.pending_.size());
      if ((outcome >> bit & 1) != 0) planes[bit][page] |= slots;
    }
  }

  VerdictTable& table_;
  const Check& check_;
  int64_t budget_;
  const bool may_wait_;
  WorkMeter meter_;
  TermMemo memo_;
  // These three have an item for each of the check's features.
  std::vector<InputClasses> classes_;
  std::vector<uint64_t> class_ids_;
  std::vector<const Feature*> inputs_;
  absl::flat_hash_map<std::vector<uint64_t>, uint32_t> outcome_of_ids_;
  std::array<absl::flat_hash_map<Outcome, uint32_t>, 2> positions_;  // In the table's outcomes_.
};

int64_t VerdictTable::Update(const Check& check, const Snapshot& snapshot, int64_t budget,
                             PastBudget past_budget) {
  if (snapshot.version() == version_ && complete()) return 0;
  const size_t page_count = snapshot.pages().size();
  const bool mostly_unused_outcomes =
      outcomes_[0].size() + outcomes_[1].size() > 2 * (page_count + 1) * kSlotsPerPage;
  if (snapshot.version() < version_ || mostly_unused_outcomes) *this = {};

  const Bitmap changed = snapshot.ChangedSince(version_);
  version_ = snapshot.version();
  pending_.resize(page_count);
  for (Bitmap& plane : planes_) plane.resize(page_count);
  for (size_t i = 0; i < page_count; ++i) {
    const uint64_t occupied = snapshot.pages()[i]->occupied;
    pending_[i] = (pending_[i] & occupied) | changed[i];
    for (Bitmap& plane : planes_) plane[i] &= occupied & ~changed[i];
  }
  int64_t spent = 0;
  if (HasMore(pending_, {}) && (budget > 0 || past_budget == PastBudget::kGiveUp)) {
    Updater updater(*this, check, budget, past_budget);
    for (size_t i = 0; i < page_count; ++i) {
      if (pending_[i] != 0 && !updater.UpdatePage(*snapshot.pages()[i], i)) break;
    }
    spent = budget - updater.budget_left();
  }
  if (!HasMore(pending_, {})) pending_ = Bitmap();
  return spent;
}

uint32_t VerdictTable::outcome_number(Slot slot) const {
  uint32_t number = 0;
  for (size_t bit = 0; bit < planes_.size(); ++bit) {
    number |= static_cast<uint32_t>(Contains(planes_[bit], slot)) << bit;
  }
  return number;
}

size_t VerdictTable::ApproximateBytes() const {
  return (planes_.size() * fits().size() + pending_.size()) * sizeof(uint64_t) +
         (outcomes_[0].capacity() + outcomes_[1].capacity()) * sizeof(Outcome) + text_bytes_;
}

}  // namespace nodefit::matcher
