#include "extender/decision/workloads/assessment.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/decision/verdicts/tally.h"

namespace nodefit::workloads {

bool HasHome(const decision::Decision& decision, const decision::Placement& placement,
             const matcher::Snapshot& index) {
  bool found = false;
  matcher::ForEachSlot(decision.fitting(), [&](matcher::Slot slot) {
    found = found || placement.Allows(index.node(slot));
  });
  return found;
}

Assessment::Assessment(const decision::Decision& decision, const decision::Placement& placement,
                       const matcher::Snapshot& index)
    : decision_(decision),
      placement_(placement),
      index_(index),
      eligible_(placement.Eligible(index)),
      homes_(eligible_),
      unfit_(eligible_) {
  for (size_t i = 0; i < eligible_.size(); ++i) {
    homes_[i] &= decision.fitting()[i];
    unfit_[i] &= ~decision.fitting()[i];
  }
}

bool Assessment::IsStuck() const {
  if (has_home() || index_.node_count() == 0) return false;
  return matcher::HasMore(unfit_, {}) || !matcher::HasMore(decision_.fitting(), {});
}

bool Assessment::DependsOnUnknowns() const {
  bool depends = false;
  matcher::ForEachSlot(unfit_, [&](matcher::Slot slot) { depends |= decision_.IsInDoubt(slot); });
  return depends;
}

decision::Tally Assessment::RuledOut() const {
  decision::Tally ruled_out;
  matcher::ForEachSlot(decision_.fitting(), [&](matcher::Slot slot) {
    if (matcher::Contains(eligible_, slot)) return;
    ++ruled_out["node(s) fit but are ruled out by " + placement_.WhatRulesOut(index_.node(slot))];
  });
  return ruled_out;
}

std::string Assessment::WhyNoHome() const {
  if (index_.node_count() == 0) return "there is no node";
  const bool some_fits = matcher::HasMore(decision_.fitting(), {});
  std::vector<std::string> parts;
  for (const decision::Tally& tally :
       {decision::TallyCauses(decision_, some_fits ? unfit_ : index_.Occupied()), RuledOut()}) {
    if (!tally.empty()) parts.push_back(decision::Summarize(tally));
  }
  return absl::StrJoin(parts, "; ");
}

std::string Assessment::CommonestLack() const {
  decision::Tally lacks;
  const bool some_is_eligible = matcher::HasMore(unfit_, {});
  for (const auto& [cause, count] :
       decision::CountCauses(decision_, some_is_eligible ? unfit_ : index_.Occupied())) {
    lacks[decision_.NameLack(cause)] += count;
  }
  return std::max_element(lacks.begin(), lacks.end(),
                          [](const auto& a, const auto& b) { return a.second < b.second; })
      ->first;
}

}  // namespace nodefit::workloads
