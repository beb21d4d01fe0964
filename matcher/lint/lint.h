#pragma once

#include <string>
#include <vector>

#include "matcher/needs/requirement.h"
#include "matcher/spec/parse.h"

namespace nodefit::matcher {

// A file of many objects may be larger than one spec.
inline constexpr size_t kMaxLintedBytes = size_t{16} << 20;

// An error from doc::ErrorAt() or from a parser, about `source`, as a finding with its place.
Finding FindingOfError(const absl::Status& error, absl::string_view source);

// The spec's errors or, if it has none, what is valid but unlikely to do what its author meant.
// In the order of the file. Bytes that are no YAML at all give one error.
//
// A file that holds ImageRequirements or ClusterImageRequirements is taken for manifests: each of
// those is checked by itself, and Kubernetes objects that are no spec are passed over.
std::vector<Finding> LintSpec(std::string bytes);

// The same for one requirement that has been read.
std::vector<Finding> LintRequirement(RequirementReading reading);

}  // namespace nodefit::matcher
