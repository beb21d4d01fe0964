#include "matcher/spec/spec.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace nodefit::matcher {

const std::vector<absl::string_view>& OpNames() {
  static const auto* const names = new std::vector<absl::string_view>{
      "",   "Exists", "DoesNotExist", "In",   "NotIn", "InRegexp", "Gt",
      "Ge", "Lt",     "Le",           "GtLt", "GeLe",  "IsTrue",   "IsFalse"};
  return *names;
}

ExpressionList::ExpressionList(std::vector<Expression> all)
    : std::vector<Expression>(std::move(all)) {
  size_t sum = 0;
  for (const Expression& each : *this) sum = absl::HashOf(sum, each.element, each.op, each.values);
  set_hash(sum);
}

bool ExpressionList::operator==(const ExpressionList& other) const {
  return std::ranges::equal(*this, other, [](const Expression& a, const Expression& b) {
    return a.element == b.element && a.op == b.op && a.values == b.values &&
           a.compares_versions == b.compares_versions;
  });
}

}  // namespace nodefit::matcher
