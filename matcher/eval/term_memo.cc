#include "matcher/eval/term_memo.h"

namespace nodefit::matcher {

TermResult TermMemo::Evaluate(const Term& term, const Feature* feature, WorkMeter& meter) {
  constexpr size_t kMaxResults = 100'000;
  if (const auto found = results_.find({&term, feature}); found != results_.end()) {
    return found->second;
  }
  const TermResult result = EvaluateOnce(term, feature, meter);
  if (!meter.exhausted() && results_.size() < kMaxResults) {
    results_.emplace(std::pair(&term, feature), result);
  }
  return result;
}

TermResult TermMemo::EvaluateOnce(const Term& term, const Feature* feature, WorkMeter& meter) {
  constexpr size_t kMaxTermsWithInstances = 64;
  const bool remembers = feature != nullptr && !feature->instance_numbers().empty() &&
                         (instances_.size() < kMaxTermsWithInstances || instances_.contains(&term));
  return EvaluateTerm(term, feature, meter, remembers ? &instances_[&term] : nullptr);
}

}  // namespace nodefit::matcher
