#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"

namespace nodefit::doc {

// Lists and maps may nest this deep, in JSON and YAML alike.
inline constexpr int kMaxDepth = 200;

// How far the lines of a text have been counted.
struct LineCount {
  size_t offset = 0;
  size_t line_start = 0;
  uint32_t line = 1;
};

struct JsonOptions {
  // Record each value's line and column.
  bool places = false;
  // Members with these keys, at any depth, are checked but left out of the result.
  std::vector<absl::string_view> omit;
  // A Value takes about 100 bytes where its JSON may take two, so size alone is no bound.
  size_t max_values = 4'000'000;
  // Lets the values of one text, read in order, share the count that gives their places. Without
  // it each would count from the start of the text.
  LineCount* lines = nullptr;
};

// Parses the one JSON value in `text`. An error reads "LINE:COLUMN: cause".
absl::StatusOr<Value> ParseJson(absl::string_view text, const JsonOptions& options = {});

// Parses the value that starts at `offset`, after any white space, and moves `offset` past it.
absl::StatusOr<Value> ParseJsonAt(absl::string_view text, size_t& offset,
                                  const JsonOptions& options = {});

// As ParseJsonAt(), keeping nothing.
absl::Status SkipJsonAt(absl::string_view text, size_t& offset);

// InvalidArgument, reading "LINE:COLUMN: cause" for that offset in `text`.
absl::Status JsonErrorAt(absl::string_view text, size_t offset, absl::string_view cause);

// Appends `text` as a JSON string. Broken UTF-8 becomes U+FFFD.
void AppendJsonString(absl::string_view text, std::string& out);

std::string ToJson(const Value& value);
// Indented, with a final newline.
std::string ToPrettyJson(const Value& value);

}  // namespace nodefit::doc
