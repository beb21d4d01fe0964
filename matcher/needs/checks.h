#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "matcher/gardener/landscape.h"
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

// What PerPlatformCheck() does with a node that none of its checks is for.
struct OtherPlatforms {
  CheckPtr if_unknown;         // For a node that has not reported its platform. If null, that fits.
  bool score_highest = false;  // Whether any other node gets a preference of 1, or none.
};

// The node passes the check for its platform, if there is one.
// REQUIRES: there is a check, all have the same Features(), and no key has a Windows build.
CheckPtr PerPlatformCheck(std::map<Platform, CheckPtr> checks, OtherPlatforms others = {});

}  // namespace nodefit::matcher
