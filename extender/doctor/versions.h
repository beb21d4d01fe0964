#pragma once

// The support window, from kubernetes-versions.json.

#include <string>

#include "matcher/features/version.h"

namespace nodefit::doctor {

struct Support {
  enum class Testing { kServers, kShapes, kNone };

  Testing testing = Testing::kNone;
  std::string loses;
};

Support SupportOf(const matcher::Version& version);

// The minors that are tested on real servers, such as "1.31 to 1.34".
std::string SupportWindow();

}  // namespace nodefit::doctor
