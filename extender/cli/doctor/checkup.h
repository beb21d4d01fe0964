#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "extender/cli/doctor/finding.h"
#include "extender/cli/doctor/permissions.h"
#include "extender/cli/doctor/scrape.h"

namespace nodefit::doctor {

// Examines each link between a kubelet's report and a Pod's placement, and changes nothing.
// Fails only if the API server does not answer. `components` are added to those of ReadGates().
absl::StatusOr<std::vector<Finding>> CheckCluster(kube::ApiClient& api,
                                                  const config::ConfigPtr& config,
                                                  const ServiceAccount& account,
                                                  const std::vector<Endpoint>& components);

}  // namespace nodefit::doctor
