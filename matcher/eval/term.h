#pragma once

// Whether one term of a rule holds for one feature.

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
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

// Whether one term's expressions hold, for the numbered instances that it has met lately.
class InstanceMemo {
 public:
  // The first position from `start` on whose instance is not known to fail.
  size_t SkipFailures(absl::Span<const uint32_t> numbers, size_t start) const {
    while (start < numbers.size() &&
           entries_[numbers[start] % kSize] == Entry(numbers[start], false))
      ++start;
    return start;
  }
  bool IsKnownToHold(uint32_t number) const {
    return entries_[number % kSize] == Entry(number, true);
  }
  // REQUIRES: `number` is not 0.
  void Put(uint32_t number, bool holds) { entries_[number % kSize] = Entry(number, holds); }

 private:
  // Numbers are given in a row, so this many models of device do not displace each other.
  static constexpr size_t kSize = 2048;

  // Never 0, which is an unused entry.
  static uint64_t Entry(uint32_t number, bool holds) {
    return uint64_t{number} * 4 + (holds ? 2 : 1);
  }

  std::vector<uint64_t> entries_ = std::vector<uint64_t>(kSize);
};

// `feature` is null if absent, and may be Feature::Unknown(). `memo` must be this term's own.
TermResult EvaluateTerm(const Term& term, const Feature* feature, WorkMeter& meter,
                        InstanceMemo* memo = nullptr);

}  // namespace nodefit::matcher
