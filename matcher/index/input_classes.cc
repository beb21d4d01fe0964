#include "matcher/index/input_classes.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "matcher/features/names.h"

namespace nodefit::matcher {

InputClasses::InputClasses(const Check& check, size_t input, std::string feature)
    : check_(check),
      input_(input),
      feature_(std::move(feature)),
      from_nfd_(!IsDerivedFeature(feature_)) {}

void InputClasses::Sort(const Page& page, uint64_t slots, WorkMeter& meter, TermMemo& memo,
                        int64_t& budget) {
  classes_.clear();
  if (const Page::Column* column = page.FindColumn(feature_, column_hint_)) {
    // Where no two nodes share the feature, waiting for memory would take most of the time.
    if (column->cells.size() == static_cast<size_t>(std::popcount(page.occupied))) {
      for (const Page::Cell& cell : column->cells) cell.feature->Prefetch();
    }
    for (const Page::Cell& cell : column->cells) {
      if ((cell.slots & slots) != 0) Add(cell.feature, cell.slots & slots, meter, memo, budget);
      slots &= ~cell.slots;
    }
  }
  const uint64_t unknown = from_nfd_ ? slots & ~page.published : 0;
  if (unknown != 0) Add(Feature::Unknown(), unknown, meter, memo, budget);
  if (unknown != slots) Add(nullptr, slots & ~unknown, meter, memo, budget);
}

void InputClasses::Add(const Feature* feature, uint64_t slots, WorkMeter& meter, TermMemo& memo,
                       int64_t& budget) {
  // A summary tests terms that an evaluation might never reach, so it has to be cheap.
  constexpr int64_t kMaxStepsPerSummary = 5000;
  --budget;
  auto known = id_of_feature_.find(feature);
  if (known == id_of_feature_.end() && summarizes_) {
    meter.Restart(std::min(budget, kMaxStepsPerSummary));
    const std::optional<uint32_t> summary = check_.Summarize(input_, feature, meter, memo);
    budget -= meter.spent();
    summarizes_ = summary.has_value() && !meter.exhausted();
    // A summary's id is odd, so that no address equals it.
    if (summarizes_) known = id_of_feature_.emplace(feature, uint64_t{*summary} * 2 + 1).first;
  }
  if (known == id_of_feature_.end()) {
    return classes_.push_back({reinterpret_cast<uintptr_t>(feature), feature, slots});
  }
  for (Class& each : classes_) {
    if (each.id != known->second) continue;
    each.slots |= slots;
    return;
  }
  classes_.push_back({known->second, feature, slots});
}

const InputClasses::Class& InputClasses::Of(uint64_t bit) const {
  return *std::find_if(classes_.begin(), classes_.end(),
                       [bit](const Class& each) { return (each.slots & bit) != 0; });
}

}  // namespace nodefit::matcher
