#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"

namespace nodefit::doc {

// What the aliases of one file may expand to, counted as the memory that the copies take.
inline constexpr size_t kMaxAliasBytes = size_t{32} << 20;

// Parses UTF-8 YAML into its documents, empty ones left out. Aliases and merge keys are expanded.
// An error reads "LINE:COLUMN: cause".
absl::StatusOr<std::vector<Value>> ParseYaml(absl::string_view text);

}  // namespace nodefit::doc
