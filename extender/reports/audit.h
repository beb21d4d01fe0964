#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/runtime/runtime.h"

namespace nodefit::reports {

struct AuditFinding {
  std::string pod;
  std::string node;
  std::string reason;
};

// By namespace and workload.
using AuditFindings = std::map<std::pair<std::string, std::string>, std::vector<AuditFinding>>;

struct AuditReport {
  size_t running_pods = 0;
  AuditFindings unfit;    // On a node that does not fit, or held until somebody acts.
  AuditFindings unknown;  // Could not be checked.
};

// Checks every running Pod against its node. `progress` is told now and then how far it is.
absl::StatusOr<AuditReport> Audit(const runtime::Options& options,
                                  absl::FunctionRef<void(absl::string_view)> progress);

}  // namespace nodefit::reports
