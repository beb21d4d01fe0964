#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/object_handler.h"
#include "matcher/doc/place_map.h"
#include "matcher/doc/value.h"

namespace nodefit::doc {

// What the aliases of one file may expand to, counted as the memory that the copies take.
inline constexpr size_t kMaxAliasBytes = size_t{32} << 20;

// Parses UTF-8 YAML into its documents, empty ones left out. Aliases and merge keys are expanded.
// An error reads "LINE:COLUMN: cause".
absl::StatusOr<std::vector<Value>> ParseYaml(absl::string_view text);

// Parses a part of a file. Fails unless it is exactly one document, and also if it sets an anchor,
// since the rest of the file could not refer to that.
absl::StatusOr<Value> ParseYamlExcerpt(absl::string_view text, const PlaceMap& places);

struct YamlSource {
  std::string start;
  // Gives the text after `start` in pieces, each valid until the next call, and then nothing.
  std::function<absl::string_view()> next;
  PlaceMap places;
  // Whether `start` ends with a stand-in for items that the handler has been given already.
  bool has_stand_in = false;
  // Reading fails if no value ends within this much text, as when a quote is never closed.
  size_t max_value_bytes = 0;
};

// As ParseYaml(), but hands each item and document over as soon as it is whole.
absl::Status StreamYaml(const YamlSource& source, ObjectHandler& handler);

// What a scalar without quotes is. REQUIRES: it is not one of YAML's spellings of null.
Value::Kind KindOfUnquoted(const std::string& text);

}  // namespace nodefit::doc
