#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/spec/spec.h"

namespace nodefit::matcher {

inline constexpr size_t kMaxSpecBytes = size_t{1} << 20;

struct Finding {
  enum class Severity { kError, kWarning };

  Severity severity;
  doc::Place place;
  std::string message;
};

struct SpecReading {
  Spec spec;  // Fit to evaluate only if no finding is an error.
  std::vector<Finding> findings;
};

// Reads a compatibility spec, or NodeFeatureRule and NodeFeatureGroup documents with each rule as
// a set of its own, and reports every mistake that it can tell apart. Fails, naming `source`,
// only if the bytes are too many or are not YAML.
absl::StatusOr<SpecReading> ReadSpec(std::string bytes, absl::string_view source);

// The same for documents that have been parsed.
SpecReading ReadSpecDocuments(const std::vector<doc::Value>& documents);

// The same for just the list under `compatibilities`, which may be null or empty.
SpecReading ReadSets(const doc::Value& sets);

// As ReadSpec(), failing on the first error with "SOURCE:LINE:COLUMN: cause". Also fills
// Spec::warnings.
absl::StatusOr<Spec> ParseSpec(std::string bytes, absl::string_view source);

}  // namespace nodefit::matcher
