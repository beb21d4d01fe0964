#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "extender/cli/reports/census.h"
#include "extender/decision/workloads/coverage.h"

namespace nodefit::reports {

struct AuditFinding {
  std::string pod;
  std::string node;  // Empty for a pending Pod.
  std::string reason;
  // For an unfit Pod: whether a replacement would have a node that fits and is eligible.
  bool other_node_fits = false;
  bool strands = false;  // Whether a replacement would stay pending, and not just crash again.
};

using AuditFindings = std::map<WorkloadName, std::vector<AuditFinding>>;

// How one image is checked. Where that differs between Pods, the least thorough way counts.
struct ImageCoverage {
  // Whether it is run, and has neither a spec nor an inferred need.
  bool falls_short() const { return is_run && coverage < workloads::Coverage::kInferred; }

  workloads::Coverage coverage = workloads::Coverage::kSpec;
  bool is_run = false;               // Otherwise it is only mounted, and can have no spec.
  std::set<std::string> namespaces;  // Where it has that coverage.
  size_t pods = 0;
};

struct AuditReport {
  size_t running_pods = 0;
  size_t pending_pods = 0;
  size_t exempt_pods = 0;  // Among both. Their images are not in `images`.
  AuditFindings unfit;     // On a node that does not fit, or held until somebody acts.
  AuditFindings stuck;     // Pending, with no node that fits and is eligible.
  AuditFindings unknown;   // Could not be checked.
  std::map<std::string, ImageCoverage> images;
  bool is_fleet_mixed = false;  // Otherwise the examiner reads only images that crash.
};

// Checks every running Pod against its node, and every pending one against all nodes.
AuditReport Audit(const Census& census);

}  // namespace nodefit::reports
