#pragma once

#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"

namespace nodefit::doc {

// Where `text` ends, if it starts at `start`.
Place PlaceAfter(Place start, absl::string_view text);

// Turns places in an excerpt into places in the file whose parts it was put together from.
class PlaceMap {
 public:
  // Changes no place.
  PlaceMap() = default;
  // For an excerpt that starts at `start` in the file.
  explicit PlaceMap(Place start) { Add("", start); }

  // Says that what follows `before`, the excerpt so far, comes from `in_file` on.
  // REQUIRES: parts are added in order.
  void Add(absl::string_view before, Place in_file) {
    parts_.push_back({PlaceAfter({1, 1}, before), in_file});
  }

  Place Apply(Place place) const;
  Value Apply(const Value& value) const;
  // For a parser's error, which reads "LINE:COLUMN: cause".
  absl::Status Apply(const absl::Status& error) const;

 private:
  struct Part {
    Place in_excerpt;
    Place in_file;
  };

  std::vector<Part> parts_;
};

}  // namespace nodefit::doc
