#pragma once

#include <string>
#include <vector>

#include "matcher/needs/requirement.h"
#include "matcher/spec/parse.h"

namespace nodefit::matcher {

// The spec's errors or, if it has none, what is valid but unlikely to do what its author meant.
// In the order of the file. Bytes that are no YAML at all give one error.
//
// A file that holds ImageRequirements or ClusterImageRequirements is taken for manifests: each of
// those is checked by itself, and Kubernetes objects that are no spec are passed over.
std::vector<Finding> LintSpec(std::string bytes);

// The same for one requirement that has been read.
std::vector<Finding> LintRequirement(RequirementReading reading);

}  // namespace nodefit::matcher
