#pragma once

// What the commands that judge by a spec tell a person about the spec itself.

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "matcher/spec/spec.h"

namespace nodefit::reports {

void WarnOfIgnoredParts(const matcher::Spec& spec);

// Fails unless each of `tags`, as given to --tags, is on a set of one of `specs`.
absl::Status CheckTagsFlag(const std::vector<std::string>& tags,
                           const std::vector<const matcher::Spec*>& specs);

}  // namespace nodefit::reports
