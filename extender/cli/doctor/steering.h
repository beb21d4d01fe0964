#pragma once

#include <vector>

#include "extender/cli/doctor/finding.h"
#include "extender/cluster/view.h"
#include "extender/io/kube/api_client.h"

namespace nodefit::doctor {

// Finds the autoscalers whose new nodes can get a Pod before they are judged, and the platforms on
// which steering does nothing.
std::vector<Finding> CheckSteering(kube::ApiClient& api, const cluster::View& view);

}  // namespace nodefit::doctor
