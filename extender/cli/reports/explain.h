#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "extender/cli/reports/explain_report.h"
#include "extender/cli/reports/subjects.h"

namespace nodefit::reports {

// Calls `visit` with the report of each subject that can be judged, in their order. Returns the
// others, after those that could not even be read.
std::vector<Unjudged> Explain(const Subjects& subjects, const ExplainQuestion& question,
                              absl::FunctionRef<void(const ExplainReport&)> visit);

}  // namespace nodefit::reports
