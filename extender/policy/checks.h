#pragma once

// Each kind of requirement as a matcher::Check. An Outcome's `kind` is a Reason, and its text
// continues "node(s) " and names no node.

#include <memory>
#include <string>
#include <vector>

#include "extender/config/config.h"
#include "extender/images/image_source.h"
#include "matcher/capabilities/landscape.h"
#include "matcher/index/verdicts.h"

namespace nodefit::policy {

using CheckPtr = std::shared_ptr<const matcher::Check>;
using NeedsPtr = std::shared_ptr<const images::ImageNeeds>;

// REQUIRES: needs->HasSpec(). With `required`, a platform that has no spec does not fit.
CheckPtr SpecCheck(NeedsPtr needs, const std::vector<std::string>& tags, bool required);
// REQUIRES: needs->platforms is not empty.
CheckPtr PlatformCheck(NeedsPtr needs);
CheckPtr DeclaredCheck(std::vector<std::string> names);
CheckPtr CapabilityCheck(std::vector<matcher::CapabilityRequest> requests);

// No requirement: sorts nodes by pool and kubelet minor. The text is "MINOR POOL", and a node
// "fits" where its pool is in Enforce mode.
CheckPtr GroupCheck(config::ConfigPtr config);

// `feature` is a node's cluster::kPlatformFeature.
oci::Platform PlatformOf(const matcher::Feature& feature);

}  // namespace nodefit::policy
