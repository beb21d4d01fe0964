#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"

namespace nodefit::doc {

// Reads a file's bytes as people save them: YAML documents, JSON or JSON Lines, in UTF-8 or
// UTF-16, with any line ends. Empty documents are left out.
// An error reads "SOURCE:LINE:COLUMN: cause".
absl::StatusOr<std::vector<Value>> ParseDocuments(std::string bytes, absl::string_view source);

// As ParseDocuments(), with each Kubernetes list (`items`) replaced by its items.
absl::StatusOr<std::vector<Value>> ParseObjects(std::string bytes, absl::string_view source);

// As ParseDocuments(), for a file that must hold exactly one document.
absl::StatusOr<Value> ParseDocument(std::string bytes, absl::string_view source);

// "SOURCE:LINE:COLUMN", or as much of it as is known.
std::string Locate(absl::string_view source, Place place);

// InvalidArgument, reading "SOURCE:LINE:COLUMN: cause".
absl::Status ErrorAt(absl::string_view source, Place place, absl::string_view cause);

// `status` with "CONTEXT: " before its message.
absl::Status WithContext(absl::string_view context, const absl::Status& status);

}  // namespace nodefit::doc
