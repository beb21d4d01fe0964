#pragma once

// The functions that a template may call: Go's own, and those of Sprig that rules use.

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "matcher/template/datum.h"

namespace nodefit::matcher::tmpl {

using Arguments = std::vector<Datum>;

struct Function {
  absl::string_view name;
  size_t least_arguments;
  size_t most_arguments;
  // Takes time in proportion to the text of its arguments and its result, which it stops building
  // soon after kMaxTextBytes. Null for `and` and `or`, which evaluate their own arguments.
  absl::StatusOr<Datum> (*call)(const Arguments&);
};

const std::vector<Function>& Functions();

// Go's fmt.Sprintf, for the verbs v, s, d, t, q, x and X.
absl::StatusOr<Datum> Printf(const Arguments& arguments);

}  // namespace nodefit::matcher::tmpl
