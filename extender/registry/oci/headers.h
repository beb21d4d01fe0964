#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::oci {

// The scheme and the parameters' names are in lower case.
struct Challenge {
  std::string scheme;
  std::map<std::string, std::string> parameters;
};

// Reads a WWW-Authenticate header, which may hold several challenges.
std::vector<Challenge> ParseChallenges(absl::string_view header);

// The target of rel="next" in a Link header, or empty.
std::string NextLink(absl::string_view header);

}  // namespace nodefit::oci
