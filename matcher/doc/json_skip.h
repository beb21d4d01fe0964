#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/selection.h"

namespace nodefit::doc {

// The length of the JSON value that `text` starts with, if that is valid and written as Go writes
// it. This checks several times faster than the parser.
//
// Nothing is returned for invalid JSON, but also for some that is valid: white space between
// tokens, exponents, escaped surrogates, very long numbers and more than 64 levels. Callers then
// ask the parser, which also words the error.
std::optional<size_t> CompactJsonLength(absl::string_view text);

// Is shown a wanted string without escapes: the member `key` of what `parent` selects. Returns true
// to have it left out of the outline.
using SetAside =
    absl::FunctionRef<bool(const Selection& parent, absl::string_view key, absl::string_view text)>;

// The same for an object, of which it also appends an *outline*. Two objects with equal outlines
// give the same from JsonCursor::ReadSelected(), but for the strings that were set aside.
std::optional<size_t> OutlineCompactJson(absl::string_view text, const Selection& wanted,
                                         SetAside set_aside, std::string& outline);

}  // namespace nodefit::doc
