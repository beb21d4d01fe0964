#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/cluster/view.h"
#include "extender/decision/pods/pod.h"
#include "matcher/gardener/landscape.h"

namespace nodefit::decision {

// What a Pod asks for, apart from its images.
struct PodRequests {
  std::vector<std::string> declared_features;  // Inferred and annotated; sorted, each once.
  std::vector<matcher::CapabilityRequest> capabilities;
  std::vector<std::string> tags;  // Sorted. Whether an image has them is not checked here.
};

// An error names the annotation and the mistake. An unknown nodefit.io/ key is one too: ignoring
// a misspelt annotation would misplace the Pod.
absl::StatusOr<PodRequests> ReadRequests(const Pod& pod, const cluster::View& view);

}  // namespace nodefit::decision
