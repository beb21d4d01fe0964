#include "extender/decision/verdicts/tally.h"

#include "absl/strings/str_cat.h"

namespace nodefit::decision {

std::map<Decision::Cause, size_t> CountCauses(const Decision& decision,
                                              const matcher::Bitmap& slots) {
  std::map<Decision::Cause, size_t> counts;
  matcher::ForEachSlot(slots, [&](Slot slot) { ++counts[decision.CauseOf(slot)]; });
  return counts;
}

Tally TallyCauses(const Decision& decision, const matcher::Bitmap& slots) {
  Tally tally;
  for (const auto& [cause, count] : CountCauses(decision, slots))
    tally[decision.Describe(cause)] += count;
  return tally;
}

std::string Summarize(const Tally& tally) {
  constexpr size_t kMostTexts = 5;
  std::string summary;
  size_t shown = 0;
  for (const auto& [text, count] : tally) {
    if (++shown > kMostTexts) return summary + "; and more";
    absl::StrAppend(&summary, shown == 1 ? "" : "; ", count, " ", text);
  }
  return summary;
}

}  // namespace nodefit::decision
