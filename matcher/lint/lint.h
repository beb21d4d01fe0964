#pragma once

#include <string>
#include <vector>

#include "matcher/spec/parse.h"

namespace nodefit::matcher {

// The spec's errors or, if it has none, what is valid but unlikely to do what its author meant.
// In the order of the file. Bytes that are no YAML at all give one error.
std::vector<Finding> LintSpec(std::string bytes);

}  // namespace nodefit::matcher
