#include "matcher/spec/spec.h"

namespace nodefit::matcher {

const std::vector<absl::string_view>& OpNames() {
  static const auto* const names = new std::vector<absl::string_view>{
      "",   "Exists", "DoesNotExist", "In",   "NotIn", "InRegexp", "Gt",
      "Ge", "Lt",     "Le",           "GtLt", "GeLe",  "IsTrue",   "IsFalse"};
  return *names;
}

}  // namespace nodefit::matcher
