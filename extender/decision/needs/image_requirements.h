#pragma once

// What ImageRequirements and ClusterImageRequirements mean for an image, besides their needs.

#include <vector>

#include "extender/decision/needs/pod_needs.h"
#include "matcher/needs/requirement.h"

namespace nodefit::decision {

// Sets the image's `requirements`, `infers` and `not_inferred_on`.
void AttachRequirements(std::vector<matcher::RequirementPtr> requirements, PodImage& image);

// Whether a ClusterImageRequirement gives the image a spec on every platform, which satisfies
// requireSpec as a specFile does. A namespace's own object never does, or any team could lift the
// config's demand with a spec that asks for nothing.
bool HasClusterSpec(const PodImage& image);

}  // namespace nodefit::decision
