#include "extender/decision/verdicts/decider.h"

#include "matcher/base/text.h"

namespace nodefit::decision {

void Decider::HoldForProfile(PodNeeds& needs, const cluster::View& view) {
  if (!needs.awaited_profile || needs.hold) return;
  if (!view.machines->mixed() ||
      !view.machines->Differ(eligibility_.Of(needs.awaited_profile->placement, *view.index))) {
    return needs.awaited_profile.reset();
  }
  needs.hold = {Reason::kExamining, "waiting for nodefit's examiner to read " +
                                        Printable(needs.awaited_profile->image, 400)};
}

Decision Decider::Decide(const std::string& ns, PodNeeds needs, const cluster::View& view) {
  HoldForProfile(needs, view);
  Budget budget{ns};
  Decision::Tables tables;
  tables.reserve(needs.needs.size());
  for (const matcher::Need& need : needs.needs) {
    tables.push_back(Verdicts(need.check, view, budget));
  }
  groups_.Update(view);
  const matcher::Bitmap* eligible = needs.presuming && needs.presuming->HasChoice()
                                        ? &eligibility_.Of(needs.presuming->placement, *view.index)
                                        : nullptr;
  return {ns, std::move(needs), std::move(tables), eligible, groups_, view};
}

std::shared_ptr<const matcher::VerdictTable> Decider::Verdicts(const matcher::CheckPtr& check,
                                                               const cluster::View& view,
                                                               Budget& budget) {
  const matcher::Snapshot& index = *view.index;
  std::shared_ptr<matcher::VerdictTable> table = cache_.Get(check->Key());
  if (table->version() == index.version() && table->complete()) {
    ++cache_use_.hits;
    return table;
  }
  ++(table->version() == 0 ? cache_use_.misses : cache_use_.updates);
  if (slow_lane_ == nullptr) {
    table->Update(*check, index, kStepsPerIndex, matcher::VerdictTable::PastBudget::kGiveUp);
    return table;
  }
  // While the slow lane works on a check, calls spend nothing on it, nor on the Pod's other checks
  // that an earlier call could not finish.
  const bool unfinished = !table->complete() || table->version() == 0;
  const bool in_slow_lane = unfinished && slow_lane_->Collect(*check, index, *table);
  budget.awaits_slow_lane |= in_slow_lane;
  const bool waits = in_slow_lane || (budget.awaits_slow_lane && !table->complete());
  budget.steps -= table->Update(*check, index, waits ? 0 : budget.steps);
  if (!table->complete() && budget.slow_jobs-- > 0)
    slow_lane_->Submit(budget.ns, check, view.index);
  return table;
}

}  // namespace nodefit::decision
