#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "matcher/capabilities/landscape.h"
#include "matcher/needs/check.h"
#include "matcher/needs/image_needs.h"

namespace nodefit::matcher {

// The kinds of Check.

// Internal features of every node in the index, which no spec can name. Being features, they are
// shared between nodes and their verdicts are cached like any other.
// Attributes os, architecture, windowsBuild.
inline constexpr absl::string_view kPlatformFeature = "Platform";
inline constexpr absl::string_view kTrustFeature = "Trust";  // Flags ready, stale, isolated.

// `feature` is a node's kPlatformFeature.
Platform PlatformOf(const Feature& feature);

// The node meets the image's spec for its platform, judged by the sets that `tags` select. With
// `required`, a platform that has no spec does not fit. REQUIRES: needs->HasSpec().
CheckPtr SpecCheck(ImageNeedsPtr needs, const std::vector<std::string>& tags, bool required);
// The image has a build for the node. REQUIRES: needs->platforms is not empty.
CheckPtr PlatformCheck(ImageNeedsPtr needs);
// The node freshly declares all of `names`. REQUIRES: they are sorted.
CheckPtr DeclaredCheck(std::vector<std::string> names);
// The node has one of the requested values for each Gardener capability.
CheckPtr CapabilityCheck(std::vector<CapabilityRequest> requests);
// The node passes the check for its platform, if there is one. A node that has not reported its
// platform must pass `if_unknown`, unless that is null.
// REQUIRES: there is a check, all have the same Features(), and no key has a Windows build.
CheckPtr PerPlatformCheck(std::map<Platform, CheckPtr> checks, CheckPtr if_unknown = nullptr);

}  // namespace nodefit::matcher
