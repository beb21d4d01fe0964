#include "matcher/eval/term.h"

#include <algorithm>
#include <string>
#include <vector>

#include "matcher/features/names.h"

namespace nodefit::matcher {
namespace {

constexpr size_t kBytesPerStep = 32;
constexpr size_t kStepsPerLookup = 4;

bool WithinBounds(const Expression& expression, absl::string_view text) {
  std::optional<Version> value;
  if (expression.compares_versions) {
    value = Version::Parse(text);
  } else if (const std::optional<int64_t> number = ParseDecimal(text)) {
    value = Version{.numbers = {*number}};
  }
  if (!value) return false;
  const Version& low = expression.bounds.front();
  const Version& high = expression.bounds.back();
  switch (expression.op) {
    case Op::kGt:
      return *value > low;
    case Op::kGe:
      return *value >= low;
    case Op::kLt:
      return *value < high;
    case Op::kLe:
      return *value <= high;
    case Op::kGtLt:
      return *value > low && *value < high;
    default:
      return *value >= low && *value <= high;
  }
}

bool HoldsForSomeInstance(const Feature& feature, const ExpressionTester& tester, WorkMeter& meter,
                          InstanceMemo* memo) {
  const absl::Span<const uint32_t> numbers = feature.instance_numbers();
  const bool remembers = memo != nullptr && !numbers.empty();
  if (remembers) meter.Spend(numbers.size());
  for (size_t i = 0; i < feature.instance_count(); ++i) {
    if (remembers) {
      i = memo->SkipFailures(numbers, i);
      if (i == numbers.size()) break;
      if (memo->IsKnownToHold(numbers[i])) return true;
    }
    const bool holds = tester.AllHoldForInstance(feature.instance(i));
    if (remembers && numbers[i] != 0 && !meter.exhausted()) memo->Put(numbers[i], holds);
    if (holds) return true;
  }
  return false;
}

TermResult EvaluateExpressions(const std::vector<Expression>& expressions, const Feature& feature,
                               const ExpressionTester& tester, WorkMeter& meter,
                               InstanceMemo* memo) {
  const Expression* unmet = nullptr;
  if (feature.has_flags() || feature.has_attributes()) {
    const auto failed = std::find_if(expressions.begin(), expressions.end(), [&](const auto& each) {
      return !tester.HoldsForElements(each, feature);
    });
    if (failed == expressions.end()) return {Truth::kYes};
    unmet = &*failed;
  }
  if (HoldsForSomeInstance(feature, tester, meter, memo)) return {Truth::kYes};
  return {Truth::kNo, feature.instance_count() == 0 ? unmet : nullptr};
}

}  // namespace

ExpressionTester::ExpressionTester(const Term& term, WorkMeter& meter)
    : term_(term), meter_(meter), modules_(IsModuleFeature(term.feature)) {}

bool ExpressionTester::SameText(absl::string_view a, absl::string_view b) const {
  if (!modules_) return a == b;
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return (x == '-' ? '_' : x) == (y == '-' ? '_' : y); });
}

std::optional<size_t> ExpressionTester::Find(const Expression& expression,
                                             const Feature::Elements& elements) const {
  if (!meter_.Spend(kStepsPerLookup)) return std::nullopt;
  if (const std::optional<size_t> index = elements.IndexOf(expression.element)) return index;
  if (!modules_ || !meter_.Spend(elements.size() / 4)) return std::nullopt;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (SameText(elements.name(i), expression.element)) return i;
  }
  return std::nullopt;
}

bool ExpressionTester::HoldsForValue(const Expression& expression, absl::string_view value) const {
  if (!meter_.Spend(1 + expression.values.size() * (1 + value.size() / kBytesPerStep)))
    return false;
  switch (expression.op) {
    case Op::kAny:
    case Op::kExists:
      return true;
    case Op::kDoesNotExist:
      return false;
    case Op::kIn:
    case Op::kNotIn:
      return std::any_of(expression.values.begin(), expression.values.end(),
                         [&](const std::string& each) { return SameText(each, value); }) ==
             (expression.op == Op::kIn);
    case Op::kInRegexp:
      return meter_.SearchAny(expression.values, expression.pattern_sizes, value);
    case Op::kIsTrue:
      return value == "true";
    case Op::kIsFalse:
      return value == "false";
    default:
      return WithinBounds(expression, value);
  }
}

bool ExpressionTester::HoldsForFlags(const Expression& expression,
                                     const Feature::Elements& flags) const {
  if (expression.op == Op::kAny) return true;
  return expression.op == (Find(expression, flags) ? Op::kExists : Op::kDoesNotExist);
}

bool ExpressionTester::HoldsForAttributes(const Expression& expression,
                                          const Feature::Elements& attributes) const {
  if (const std::optional<size_t> index = Find(expression, attributes)) {
    return HoldsForValue(expression, attributes.value(*index));
  }
  return expression.op == Op::kAny || expression.op == Op::kDoesNotExist;
}

bool ExpressionTester::HoldsForElements(const Expression& expression,
                                        const Feature& feature) const {
  if (expression.op == Op::kDoesNotExist) {
    return HoldsForFlags(expression, feature.flags()) &&
           HoldsForAttributes(expression, feature.attributes());
  }
  return HoldsForFlags(expression, feature.flags()) ||
         HoldsForAttributes(expression, feature.attributes());
}

bool ExpressionTester::AllHoldForInstance(const Feature::Elements& instance) const {
  if (!meter_.Spend(1)) return true;  // Ends the caller's search.
  if (!term_.expressions) return true;
  return std::all_of(term_.expressions->begin(), term_.expressions->end(),
                     [&](const Expression& each) { return HoldsForAttributes(each, instance); });
}

bool ExpressionTester::HoldsForAnyName(const Expression& expression, const Feature& feature) const {
  const auto any_in = [&](const Feature::Elements& elements) {
    for (size_t i = 0; i < elements.size(); ++i) {
      if (HoldsForValue(expression, elements.name(i)) || meter_.exhausted()) return true;
    }
    return !meter_.Spend(1);
  };
  if (any_in(feature.flags()) || any_in(feature.attributes())) return true;
  for (size_t i = 0; i < feature.instance_count(); ++i) {
    if (any_in(feature.instance(i))) return true;
  }
  return false;
}

TermResult EvaluateTerm(const Term& term, const Feature* feature, WorkMeter& meter,
                        InstanceMemo* memo) {
  if (feature == nullptr) return {Truth::kNo};
  if (feature == Feature::Unknown()) return {Truth::kUnknown};
  const ExpressionTester tester(term, meter);
  TermResult result{Truth::kYes};
  if (term.expressions)
    result = EvaluateExpressions(*term.expressions, *feature, tester, meter, memo);
  if (result.truth == Truth::kYes && term.match_name &&
      !tester.HoldsForAnyName(*term.match_name, *feature)) {
    result = {Truth::kNo, &*term.match_name};
  }
  return meter.exhausted() ? TermResult{Truth::kUnknown} : result;
}

}  // namespace nodefit::matcher
