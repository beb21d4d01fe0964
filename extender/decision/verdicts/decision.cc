#include "extender/decision/verdicts/decision.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "matcher/base/text.h"

namespace nodefit::decision {

using matcher::kReasonNames;

namespace {

// The positions of the presumed needs, from the strongest evidence to the weakest.
std::vector<size_t> PresumedByEvidence(const std::vector<matcher::Need>& needs) {
  using enum matcher::Origin;
  constexpr auto kStrongestFirst = std::to_array(
      {kLocalImage, kLearned, kClusterImageRequirement, kImageRequirement, kExamined, kBaseImage});
  const auto rank = [&](size_t need) {
    return std::pair(std::find(kStrongestFirst.begin(), kStrongestFirst.end(), needs[need].origin),
                     need);
  };
  std::vector<size_t> presumed;
  for (size_t need = 0; need < needs.size(); ++need) {
    if (needs[need].strength == matcher::Strength::kPresumed) presumed.push_back(need);
  }
  std::sort(presumed.begin(), presumed.end(),
            [&](size_t a, size_t b) { return rank(a) < rank(b); });
  return presumed;
}

bool HaveASlotInCommon(const matcher::Bitmap& a, const matcher::Bitmap& b,
                       const matcher::Bitmap& c) {
  for (size_t i = 0; i < a.size(); ++i) {
    if ((a[i] & b[i] & c[i]) != 0) return true;
  }
  return false;
}

}  // namespace

Decision::Decision(const std::string& ns, PodNeeds needs, Tables tables,
                   const matcher::Bitmap* eligible, const NodeGroups& groups,
                   const cluster::View& view)
    : needs_(std::move(needs)), tables_(std::move(tables)), groups_(&groups) {
  provisional_ = !needs_.pending_lookups.empty() || (!view.synced && needs_.constrained());
  provisional_ |= view.awaits_requirements;
  const matcher::Bitmap occupied = view.index->Occupied();
  fitting_ = occupied;
  unknown_fits_ = !needs_.hold;
  // Until all is known, the node that meets a presumed need may just not have been found yet.
  bool may_find_more = !view.synced;
  for (size_t need = 0; need < tables_.size(); ++need) {
    const matcher::Strength strength = needs_.needs[need].strength;
    has_all_verdicts_ &= tables_[need]->complete();
    if (strength == matcher::Strength::kRequired) Require(need);
    if (strength == matcher::Strength::kPreferred) {
      Prefer(need, occupied);
    } else {
      may_find_more |= !tables_[need]->complete();
    }
  }
  for (const size_t need : PresumedByEvidence(needs_.needs)) {
    const bool is_in_force =
        eligible != nullptr && needs_.presuming->MayReject(needs_.needs[need]) &&
        (may_find_more || HaveASlotInCommon(*eligible, fitting_, tables_[need]->fits()));
    is_in_force ? Require(need) : Prefer(need, occupied);
  }
  if (needs_.hold) fitting_.assign(occupied.size(), 0);
  all_fit_ = unknown_fits_ && fitting_ == occupied;

  namespace_enforced_ = view.config->NamespaceMode(ns) == config::Mode::kEnforce;
  // An unknown node may be in any pool, so it is enforced if some pool is.
  unknown_enforced_ = namespace_enforced_ && view.config->SomePoolEnforces();
  unknown_passes_ = unknown_fits_ || !unknown_enforced_;
  passing_ = occupied;
  for (size_t i = 0; i < occupied.size() && namespace_enforced_; ++i) {
    passing_[i] &= fitting_[i] | ~groups.enforced()[i];
  }
}

bool Decision::RanksNodes(size_t need) const {
  const std::vector<matcher::Outcome>& outcomes = tables_[need]->fitting_outcomes();
  return std::any_of(outcomes.begin(), outcomes.end(),
                     [](const matcher::Outcome& each) { return each.preference >= 0; });
}

void Decision::Require(size_t need) {
  const matcher::VerdictTable& table = *tables_[need];
  required_.push_back(need);
  if (RanksNodes(need)) {
    weighted_.push_back(need);
    has_scores_ = true;
  }
  provisional_ |= !table.complete();
  unknown_fits_ &= !IsStated(needs_.needs[need].origin);
  for (size_t i = 0; i < fitting_.size(); ++i) fitting_[i] &= table.fits()[i];
}

void Decision::Prefer(size_t need, const matcher::Bitmap& occupied) {
  preferred_.push_back(need);
  has_scores_ |= RanksNodes(need) || tables_[need]->fits() != occupied;
}

bool Decision::IsInForce(size_t need) const {
  return std::find(required_.begin(), required_.end(), need) != required_.end();
}

int Decision::Score(Slot slot) const {
  if (slot == matcher::kNoSlot || !Fits(slot)) return 0;
  double sum = 0;
  int count = 0;
  for (const size_t need : weighted_) {
    const double preference = tables_[need]->outcome(slot).preference;
    if (preference < 0) continue;
    sum += preference;
    ++count;
  }
  if (count == 0 && preferred_.empty()) return 0;
  // A preferred need that is met leaves the score as the specs' weights make it.
  double score = count == 0 ? 10 : 10 * sum / count;
  for (const size_t need : preferred_) {
    const matcher::VerdictTable& table = *tables_[need];
    if (matcher::Contains(table.pending(), slot)) continue;
    const matcher::Outcome& outcome = table.outcome(slot);
    if (!outcome.fits) score /= 2;
    if (outcome.fits && outcome.preference >= 0) score *= outcome.preference;
  }
  // The excess over a half keeps an exact half, such as 35 of 100, from rounding down.
  return static_cast<int>(score + 0.500000001);
}

std::vector<uint8_t> Decision::EnforcedScores() const {
  // Nodes that agree in all of these bitmaps have the same score, which is worked out once a page.
  std::vector<const matcher::Bitmap*> bitmaps;
  for (const std::vector<size_t>* needs : {&weighted_, &preferred_}) {
    for (const size_t need : *needs) {
      const matcher::VerdictTable& table = *tables_[need];
      for (const matcher::Bitmap& plane : table.planes()) bitmaps.push_back(&plane);
      if (!table.complete()) bitmaps.push_back(&table.pending());
    }
  }
  matcher::Bitmap left(fitting_.size());
  for (size_t i = 0; i < left.size() && namespace_enforced_; ++i) {
    left[i] = fitting_[i] & groups_->enforced()[i];
  }
  std::vector<uint8_t> score_of_slot(left.size() * matcher::kSlotsPerPage + 1);
  for (size_t page = 0; page < left.size(); ++page) {
    while (left[page] != 0) {
      const Slot first = page * matcher::kSlotsPerPage + std::countr_zero(left[page]);
      uint64_t alike = left[page];
      for (const matcher::Bitmap* bitmap : bitmaps) {
        alike &= matcher::Contains(*bitmap, first) ? (*bitmap)[page] : ~(*bitmap)[page];
      }
      left[page] &= ~alike;
      for (const int score = Score(first); alike != 0; alike &= alike - 1) {
        score_of_slot[page * matcher::kSlotsPerPage + std::countr_zero(alike)] = score;
      }
    }
  }
  return score_of_slot;
}

bool Decision::Enforced(Slot slot) const {
  if (slot == matcher::kNoSlot) return unknown_enforced_;
  return namespace_enforced_ && matcher::Contains(groups_->enforced(), slot);
}

bool Decision::any_enforced() const {
  return unknown_enforced_ || (namespace_enforced_ && matcher::HasMore(groups_->enforced(), {}));
}

Decision::Cause Decision::CauseIn(size_t need, Slot slot) const {
  const matcher::VerdictTable& table = *tables_[need];
  const int index = static_cast<int>(need);
  if (matcher::Contains(table.pending(), slot)) return {Reason::kEvaluating, index};
  return {table.outcome(slot).reason, index, table.outcome_number(slot)};
}

Decision::Cause Decision::CauseOf(Slot slot) const {
  if (needs_.hold) return {needs_.hold->reason};
  for (const size_t need : required_) {
    if (slot == matcher::kNoSlot) break;
    if (!matcher::Contains(tables_[need]->fits(), slot)) return CauseIn(need, slot);
  }
  return {Reason::kUnknownNode};
}

std::array<size_t, kReasonNames.size()> Decision::CountReasons(matcher::Bitmap slots) const {
  std::array<size_t, kReasonNames.size()> counts = {};
  if (needs_.hold) {
    counts[static_cast<size_t>(needs_.hold->reason)] = matcher::Count(slots);
    return counts;
  }
  matcher::Bitmap failing(slots.size());
  for (const size_t need : required_) {
    const matcher::VerdictTable& table = *tables_[need];
    for (size_t i = 0; i < slots.size(); ++i) {
      const uint64_t pending = table.complete() ? 0 : slots[i] & table.pending()[i];
      if (pending != 0) counts[static_cast<size_t>(Reason::kEvaluating)] += std::popcount(pending);
      failing[i] = slots[i] & ~table.fits()[i] & ~pending;
      slots[i] &= table.fits()[i];
    }
    const std::vector<matcher::Outcome>& unfit = table.unfit_outcomes();
    if (!matcher::HasMore(failing, {})) continue;
    if (std::all_of(unfit.begin(), unfit.end(),
                    [&](const auto& each) { return each.reason == unfit[0].reason; })) {
      counts[static_cast<size_t>(unfit[0].reason)] += matcher::Count(failing);
      continue;
    }
    matcher::ForEachSlot(
        failing, [&](Slot slot) { ++counts[static_cast<size_t>(table.outcome(slot).reason)]; });
  }
  return counts;
}

std::optional<Decision::Cause> Decision::KnownMismatch(Slot slot) const {
  if (slot == matcher::kNoSlot) return std::nullopt;
  for (const size_t need : required_) {
    if (matcher::Contains(tables_[need]->fits(), slot)) continue;
    if (const Cause cause = CauseIn(need, slot); IsKnownMismatch(cause.reason)) return cause;
  }
  return std::nullopt;
}

std::vector<Decision::Cause> Decision::UnmetPreferences(Slot slot) const {
  std::vector<Cause> causes;
  for (const size_t need : preferred_) {
    if (slot == matcher::kNoSlot || matcher::Contains(tables_[need]->fits(), slot)) continue;
    if (const Cause cause = CauseIn(need, slot); IsKnownMismatch(cause.reason)) {
      causes.push_back(cause);
    }
  }
  return causes;
}

std::string Decision::Describe(const Cause& cause) const {
  if (cause.reason == Reason::kUnknownNode) return "node(s) are not yet known to nodefit";
  if (cause.need < 0) return needs_.hold->text;
  return DescribeFailedNeed(cause) +
         (cause.reason == Reason::kEvaluating ? "" : DescribePresumption(cause.need));
}

std::string Decision::DescribeFailedNeed(const Cause& cause) const {
  const matcher::Need& need = needs_.needs[cause.need];
  std::string owner = need.image.empty() ? "the Pod" : Printable(need.image, 400);
  if (!need.file.empty()) owner = absl::StrCat(need.file, " of ", owner);
  if (!need.object.empty()) absl::StrAppend(&owner, " (", need.object, ")");
  if (cause.reason == Reason::kEvaluating) {
    return "node(s) are still being checked against a costly spec, needed by " + owner;
  }
  const matcher::Outcome& outcome = tables_[cause.need]->NumberedOutcome(cause.outcome);
  return absl::StrCat("node(s) ", outcome.text, outcome.demand.empty() ? ", needed by " : " ",
                      owner, outcome.demand.empty() ? "" : " ", outcome.demand,
                      need.evidence.empty() ? "" : ": ", need.evidence);
}

std::string Decision::DescribePresumption(size_t need) const {
  if (needs_.needs[need].strength != matcher::Strength::kPresumed || !needs_.presuming) return "";
  const bool is_learned = needs_.needs[need].origin == matcher::Origin::kLearned;
  if (needs_.presuming->has_lapsed && !is_learned) return " [presumed, and lapsed]";
  if (!IsInForce(need)) return " [presumed, but the Pod has no better node]";
  if (is_learned) return " [presumed; to drop it, set infer: false in an ImageRequirement]";
  return absl::StrCat(" [presumed, until the Pod has been unschedulable for ",
                      absl::FormatDuration(needs_.presuming->patience), "; to drop it, ",
                      needs_.needs[need].object.empty() ? "set infer: false in an ImageRequirement]"
                                                        : "delete that object]");
}

std::string Decision::NameLack(const Cause& cause) const {
  if (!IsKnownMismatch(cause.reason)) return NameOf(cause.reason);
  const matcher::Outcome& outcome = tables_[cause.need]->NumberedOutcome(cause.outcome);
  absl::string_view text = outcome.text;
  return outcome.demand.empty() && absl::ConsumePrefix(&text, "lack ")
             ? std::string(text)
             : needs_.needs[cause.need].check->Describe();
}

}  // namespace nodefit::decision
