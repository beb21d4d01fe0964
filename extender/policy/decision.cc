#include "extender/policy/decision.h"

#include "absl/strings/str_cat.h"
#include "matcher/doc/text.h"

namespace nodefit::policy {

int Decision::Score(Slot slot) const {
  if (slot == matcher::kNoSlot || !Fits(slot)) return 0;
  double sum = 0;
  int count = 0;
  for (const matcher::VerdictTable* table : scored_) {
    const double preference = table->outcome(slot).preference;
    if (preference < 0) continue;
    sum += preference;
    ++count;
  }
  // The excess over a half keeps an exact half, such as 35 of 100, from rounding down.
  return count == 0 ? 0 : static_cast<int>(10 * sum / count + 0.500000001);
}

bool Decision::Enforced(Slot slot) const {
  if (slot == matcher::kNoSlot) return unknown_enforced_;
  return namespace_enforced_ && matcher::Contains(groups_->fits(), slot);
}

bool Decision::any_enforced() const {
  return unknown_enforced_ || (namespace_enforced_ && matcher::HasMore(groups_->fits(), {}));
}

Decision::Cause Decision::CauseIn(size_t requirement, Slot slot) const {
  const matcher::VerdictTable& table = *requirements_[requirement].table;
  const int index = static_cast<int>(requirement);
  if (matcher::Contains(table.pending(), slot)) return {Reason::kEvaluating, index};
  return {static_cast<Reason>(table.outcome(slot).kind), index, table.outcome_index(slot)};
}

Decision::Cause Decision::CauseOf(Slot slot) const {
  if (hold_) return {*hold_};
  for (size_t i = 0; i < requirements_.size() && slot != matcher::kNoSlot; ++i) {
    if (!matcher::Contains(requirements_[i].table->fits(), slot)) return CauseIn(i, slot);
  }
  return {Reason::kUnknownNode};
}

std::array<size_t, kReasonNames.size()> Decision::CountReasons(matcher::Bitmap slots) const {
  std::array<size_t, kReasonNames.size()> counts = {};
  if (hold_) {
    counts[static_cast<size_t>(*hold_)] = matcher::Count(slots);
    return counts;
  }
  matcher::Bitmap failing(slots.size());
  for (const Requirement& requirement : requirements_) {
    const matcher::VerdictTable& table = *requirement.table;
    for (size_t i = 0; i < slots.size(); ++i) {
      counts[static_cast<size_t>(Reason::kEvaluating)] +=
          std::popcount(slots[i] & table.pending()[i]);
      failing[i] = slots[i] & ~table.fits()[i] & ~table.pending()[i];
      slots[i] &= table.fits()[i];
    }
    matcher::ForEachSlot(failing, [&](Slot slot) { ++counts[table.outcome(slot).kind]; });
  }
  return counts;
}

std::optional<Decision::Cause> Decision::KnownMismatch(Slot slot) const {
  for (size_t i = 0; i < requirements_.size() && slot != matcher::kNoSlot; ++i) {
    if (matcher::Contains(requirements_[i].table->fits(), slot)) continue;
    if (const Cause cause = CauseIn(i, slot); IsKnownMismatch(cause.reason)) return cause;
  }
  return std::nullopt;
}

std::string Decision::Describe(const Cause& cause) const {
  if (cause.reason == Reason::kUnknownNode) return "node(s) are not yet known to nodefit";
  if (cause.requirement < 0) return hold_text_;
  const Requirement& requirement = requirements_[cause.requirement];
  return absl::StrCat("node(s) ",
                      cause.reason == Reason::kEvaluating
                          ? "are still being checked against a costly spec"
                          : requirement.table->outcomes()[cause.outcome].text,
                      ", needed by ", doc::Printable(requirement.needed_by, 400));
}

}  // namespace nodefit::policy
