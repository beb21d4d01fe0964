#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "extender/reports/explain_report.h"
#include "extender/runtime/runtime.h"

namespace nodefit::reports {

// The flags of `nodefit explain`. Exactly one of the first three is given.
struct ExplainQuestion {
  std::string pod_file;
  std::string image;
  std::string spec_file;
  std::string tags;  // Between commas.
};

// Calls `visit` with the name and the report of each workload in turn, and at least once. Fails at
// the first that cannot be judged.
absl::Status Explain(const runtime::Options& options, const ExplainQuestion& question,
                     absl::FunctionRef<void(const std::string&, const ExplainReport&)> visit);

}  // namespace nodefit::reports
