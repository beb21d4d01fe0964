#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// A Kubernetes resource quantity, held exactly so that "1Gi" equals "1024Mi" and no two different
// amounts are equal.
class Quantity {
 public:
  // As Kubernetes parses: rounds away from zero to 10^-9, and caps binary suffixes at 2^63-1.
  static std::optional<Quantity> Parse(absl::string_view text);

  // How many times 10^exponent it is, rounded up, and from 0 to the largest int64_t.
  int64_t CountOf(int exponent) const;

  // The nearest double, for sums that people read. Never compare these.
  double ToDouble() const;

  bool operator==(const Quantity& other) const = default;

 private:
  void MultiplyBy(int factor);
  void RoundUpTo(int64_t exponent);
  void Normalize();

  // The amount is digits_ x 10^exponent_. No zero leads or ends the digits; zero has none.
  bool negative_ = false;
  std::string digits_;
  int64_t exponent_ = 0;
};

// Whether two texts are the same amount. Texts that are no quantity must be equal.
bool SameQuantity(absl::string_view a, absl::string_view b);

}  // namespace nodefit::matcher
