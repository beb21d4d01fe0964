#pragma once

#include <cstddef>
#include <optional>

#include "absl/strings/string_view.h"

namespace nodefit::doc {

// The length of the JSON value that `text` starts with, if that is valid and written as Go writes
// it. This checks several times faster than the parser.
//
// Nothing is returned for invalid JSON, but also for some that is valid: white space between
// tokens, exponents, escaped surrogates, very long numbers and more than 64 levels. Callers then
// ask the parser, which also words the error.
std::optional<size_t> CompactJsonLength(absl::string_view text);

}  // namespace nodefit::doc
