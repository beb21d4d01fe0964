#pragma once

// The support window, from kubernetes-versions.json.

#include <string>

#include "matcher/features/version.h"

namespace nodefit::doctor {

struct Support {
  // The two in the middle are supported.
  enum class Standing { kTooOld, kRunOnServers, kTestedByShapes, kTooNew };

  Standing standing = Standing::kTooOld;
  std::string loses;
};

Support SupportOf(const matcher::Version& version);

// The minors that are supported, such as "1.31 to 1.38".
std::string SupportWindow();

}  // namespace nodefit::doctor
