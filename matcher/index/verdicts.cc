#include "matcher/index/verdicts.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "matcher/features/names.h"

namespace nodefit::matcher {

// One call of Update(). Feature addresses are compared only within it, while the snapshot keeps
// them alive.
class VerdictTable::Updater {
 public:
  Updater(VerdictTable& table, const Check& check, int64_t budget, PastBudget past_budget)
      : table_(table),
        check_(check),
        features_(check.Features()),
        budget_(budget),
        may_wait_(past_budget == PastBudget::kLeavePending),
        meter_(0, may_wait_ ? WorkMeter::Pricing::kWorstCase : WorkMeter::Pricing::kUsual),
        columns_(features_.size()),
        inputs_(features_.size()) {
    for (const std::string& feature : features_) from_nfd_.push_back(!IsDerivedFeature(feature));
  }

  // Evaluates the page's pending slots. Returns false if the budget ran out.
  bool UpdatePage(const Page& page, size_t number) {
    if (may_wait_ && budget_ <= 0) return false;
    for (size_t i = 0; i < features_.size(); ++i) columns_[i] = page.FindColumn(features_[i]);
    for (uint64_t& left = table_.pending_[number]; left != 0; left &= left - 1) {
      const Slot index = std::countr_zero(left);
      const bool published = (page.published & BitOf(index)) != 0;
      for (size_t i = 0; i < inputs_.size(); ++i) {
        inputs_[i] = columns_[i] != nullptr ? columns_[i]->cells[index] : nullptr;
        if (!published && from_nfd_[i] && inputs_[i] == nullptr) inputs_[i] = Feature::Unknown();
      }
      budget_ -= static_cast<int64_t>(inputs_.size());
      auto known = outcome_of_inputs_.find(inputs_);
      if (known == outcome_of_inputs_.end()) {
        const std::optional<uint32_t> outcome = Evaluate();
        if (!outcome) return false;
        constexpr size_t kMaxRememberedInputs = 500'000;
        if (outcome_of_inputs_.size() * inputs_.size() > kMaxRememberedInputs)
          outcome_of_inputs_.clear();
        known = outcome_of_inputs_.emplace(inputs_, *outcome).first;
      }
      table_.outcome_of_slot_[number * kSlotsPerPage + index] = known->second;
      if (table_.outcomes_[known->second].fits) table_.fits_[number] |= BitOf(index);
    }
    return true;
  }

  int64_t budget_left() const { return budget_; }

 private:
  std::optional<uint32_t> Evaluate() {
    meter_.Restart(std::min(budget_, kMaxStepsPerNode));
    Outcome outcome = check_.Evaluate(inputs_, meter_, memo_);
    budget_ -= meter_.spent();
    if (may_wait_ && meter_.exhausted()) return std::nullopt;
    const auto [entry, added] =
        table_.index_of_outcome_.try_emplace(outcome, table_.outcomes_.size());
    if (added) {
      table_.text_bytes_ += outcome.text.size() + outcome.demand.size();
      table_.outcomes_.push_back(std::move(outcome));
    }
    return entry->second;
  }

  VerdictTable& table_;
  const Check& check_;
  const std::vector<std::string> features_;
  int64_t budget_;
  const bool may_wait_;
  WorkMeter meter_;
  std::vector<bool> from_nfd_;
  std::vector<const Page::Column*> columns_;
  std::vector<const Feature*> inputs_;
  absl::flat_hash_map<std::vector<const Feature*>, uint32_t> outcome_of_inputs_;
  TermMemo memo_;
};

int64_t VerdictTable::Update(const Check& check, const Snapshot& snapshot, int64_t budget,
                             PastBudget past_budget) {
  if (snapshot.version() == version_ && complete_) return 0;
  const size_t page_count = snapshot.pages().size();
  const bool mostly_unused_outcomes = outcomes_.size() > 2 * (page_count + 1) * kSlotsPerPage;
  if (snapshot.version() < version_ || mostly_unused_outcomes) *this = {};

  const Bitmap changed = snapshot.ChangedSince(version_);
  version_ = snapshot.version();
  fits_.resize(page_count);
  pending_.resize(page_count);
  outcome_of_slot_.resize(page_count * kSlotsPerPage);

  for (size_t i = 0; i < page_count; ++i) {
    const Page& page = *snapshot.pages()[i];
    pending_[i] = (pending_[i] & page.occupied) | changed[i];
    fits_[i] &= page.occupied & ~changed[i];
  }
  complete_ = !HasMore(pending_, {});
  if (complete_ || (budget <= 0 && past_budget == PastBudget::kLeavePending)) return 0;
  Updater updater(*this, check, budget, past_budget);
  complete_ = true;
  for (size_t i = 0; i < page_count && complete_; ++i) {
    if (pending_[i] != 0) complete_ = updater.UpdatePage(*snapshot.pages()[i], i);
  }
  return budget - updater.budget_left();
}

size_t VerdictTable::ApproximateBytes() const {
  return sizeof(*this) + outcome_of_slot_.size() * sizeof(uint32_t) +
         2 * (outcomes_.size() * sizeof(Outcome) + text_bytes_);
}

std::shared_ptr<VerdictTable> VerdictCache::Get(const std::string& key) {
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    MakeRoom();
    found = entries_.emplace(key, Entry{std::make_shared<VerdictTable>()}).first;
  }
  found->second.used = ++uses_;
  return found->second.table;
}

const VerdictTable* VerdictCache::Find(const std::string& key) {
  return entries_.contains(key) ? Get(key).get() : nullptr;
}

void VerdictCache::MakeRoom() {
  // This function walks all tables, so their number is bounded even where they are tiny.
  const size_t max_tables = max_bytes_ >> 14;
  size_t bytes = 0;
  for (const auto& [key, entry] : entries_) bytes += key.size() + entry.table->ApproximateBytes();
  while (bytes > max_bytes_ || entries_.size() >= max_tables) {
    const auto oldest = std::min_element(
        entries_.begin(), entries_.end(),
        [](const auto& a, const auto& b) { return a.second.used < b.second.used; });
    bytes -= oldest->first.size() + oldest->second.table->ApproximateBytes();
    entries_.erase(oldest);
  }
}

}  // namespace nodefit::matcher
