#include "matcher/eval/back_references.h"

#include <algorithm>

#include "matcher/features/names.h"

namespace nodefit::matcher {

void BackReferences::Add(const Rule& rule, Truth truth, const std::optional<ElementList>& expanded,
                         WorkMeter& meter) {
  exists_ = true;
  if (truth == Truth::kNo) return;
  if (expanded) {
    Assign(*expanded, truth, meter);
  } else {
    known_.clear();
    others_known_ = false;
  }
  Assign(rule.vars, truth, meter);
}

const Feature* BackReferences::For(const Term& term, WorkMeter& meter, Trace* trace) {
  if (!exists_) return nullptr;
  if (term.match_name) {
    meter.Spend(known_.size());
    const auto known = [](const auto& each) { return each.second; };
    if (!others_known_ || !std::all_of(known_.begin(), known_.end(), known)) {
      return Feature::Unknown();
    }
  }
  if (term.expressions) {
    for (const Expression& expression : *term.expressions) {
      const auto found = known_.find(expression.element);
      if (found != known_.end() ? !found->second : !others_known_) return Feature::Unknown();
    }
  }
  return Pack(meter, trace);
}

const Feature* BackReferences::Pack(WorkMeter& meter, Trace* trace) {
  if (packed_ != nullptr) return packed_.get();
  for (const auto& [name, value] : values_) meter.Spend(8 + (name.size() + value.size()) / 8);
  packed_ = MakeUnshared(Feature({.name = std::string(kRuleMatched),
                                  .attributes = ElementList(values_.begin(), values_.end())}));
  if (trace != nullptr) trace->back_references.push_back(packed_);
  return packed_.get();
}

void BackReferences::Assign(const ElementList& vars, Truth truth, WorkMeter& meter) {
  constexpr size_t kStepsPerVariable = 32;
  meter.Spend(vars.size() * kStepsPerVariable);
  for (const auto& [name, value] : vars) {
    known_[name] = truth == Truth::kYes;
    if (truth != Truth::kYes) continue;
    values_[name] = value;
    packed_ = nullptr;
  }
}

}  // namespace nodefit::matcher
