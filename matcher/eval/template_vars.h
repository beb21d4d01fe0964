#pragma once

// Runs a rule's varsTemplate on what its terms matched.

#include <vector>

#include "absl/status/statusor.h"
#include "matcher/eval/program.h"

namespace nodefit::matcher {

// The variables that `source` makes of one list of terms, in the order printed.
// REQUIRES: every step holds.
absl::StatusOr<ElementList> ExpandVars(const tmpl::Template& source,
                                       const std::vector<Trace::TermStep>& steps, WorkMeter& meter);

}  // namespace nodefit::matcher
