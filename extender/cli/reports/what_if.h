#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>

#include "extender/cli/reports/census.h"
#include "extender/cli/reports/changed_fleet.h"

namespace nodefit::reports {

struct WhatIfFinding {
  size_t pods = 0;  // None for a workload that has no Pod at the moment.
  std::set<std::string> reasons;
};

using WhatIfFindings = std::map<WorkloadName, WhatIfFinding>;

struct WhatIfReport {
  std::set<WorkloadName> workloads;
  WhatIfFindings stranded;  // They have a node now that fits and is eligible, and would have none.
  WhatIfFindings unknown;   // That cannot be ruled out.
  WhatIfFindings homeless;  // They have no such node even now.
};

// A Pod that is tied to its node is stranded if that node stops fitting, but not if it is removed.
WhatIfReport AskWhatIf(const Census& census, const ChangedFleet& changed);

}  // namespace nodefit::reports
