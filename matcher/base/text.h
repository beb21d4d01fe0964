#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit {

// The length of the well-formed UTF-8 character that `text` starts with, or 0.
size_t Utf8Length(absl::string_view text);

// Users' text made safe for one line of a terminal or a message: control characters and broken
// UTF-8 are escaped, and what exceeds `limit` bytes becomes "...".
std::string Printable(absl::string_view text, size_t limit = 200);

// Printable(), in double quotes.
std::string Quoted(absl::string_view text);

// The candidate that `word` is most likely a misspelling of, or empty if none is close.
std::string Nearest(absl::string_view word, const std::vector<absl::string_view>& candidates);

// `did you mean "X"?` if a candidate is close, else `expected one of A, B`.
std::string Suggest(absl::string_view word, const std::vector<absl::string_view>& candidates);

// Splits at `separator`, trims white space, and leaves out empty parts.
std::vector<std::string> SplitList(absl::string_view text, char separator = ',');

// Whether `text` matches `pattern`, in which `*` stands for any text.
bool MatchesWildcard(absl::string_view pattern, absl::string_view text);

}  // namespace nodefit
