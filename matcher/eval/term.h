#pragma once

// Whether one term of a rule holds for one feature.

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "matcher/eval/work_meter.h"
#include "matcher/features/feature.h"
#include "matcher/spec/spec.h"

namespace nodefit::matcher {

// In this order, "and" is std::min and "or" is std::max.
enum class Truth : uint8_t { kNo, kUnknown, kYes };

// Tests the expressions of one term. Once the meter is exhausted its answers mean nothing.
class ExpressionTester {
 public:
  ExpressionTester(const Term& term, WorkMeter& meter);

  // Finds the element that `expression` names; among modules, '-' equals '_'.
  std::optional<size_t> Find(const Expression& expression, const Feature::Elements& elements) const;
  bool HoldsForValue(const Expression& expression, absl::string_view value) const;
  bool HoldsForFlags(const Expression& expression, const Feature::Elements& flags) const;
  bool HoldsForAttributes(const Expression& expression, const Feature::Elements& attributes) const;
  // Against the flags or the attributes; DoesNotExist must hold against both.
  bool HoldsForElements(const Expression& expression, const Feature& feature) const;
  // Whether all of the term's matchExpressions hold for one instance.
  bool AllHoldForInstance(const Feature::Elements& instance) const;
  bool HoldsForAnyName(const Expression& expression, const Feature& feature) const;

 private:
  bool SameText(absl::string_view a, absl::string_view b) const;

  const Term& term_;
  WorkMeter& meter_;
  bool modules_;
};

struct TermResult {
  Truth truth = Truth::kUnknown;
  // The expression to blame for kNo. Null when only the term as a whole can be blamed: its feature
  // is absent, or no single instance meets all the expressions.
  const Expression* unmet = nullptr;
};

// `feature` is null if absent, and may be Feature::Unknown().
TermResult EvaluateTerm(const Term& term, const Feature* feature, WorkMeter& meter);

}  // namespace nodefit::matcher
