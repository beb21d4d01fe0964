#pragma once

#include <string>

#include "extender/decision/eligibility/placement.h"
#include "extender/decision/verdicts/decision.h"

namespace nodefit::workloads {

// The scheduler spreads Pods before it asks an extender. So it counts a zone whose nodes nodefit
// rejects as one that is still empty, and under DoNotSchedule lets no further Pod into the others.
// Returns that cause and its cure, or nothing for a Pod that it cannot befall.
std::string DescribeSpreadOverUnfitNodes(const decision::Decision& decision,
                                         const decision::Placement& placement,
                                         const matcher::Snapshot& index);

}  // namespace nodefit::workloads
