#include "matcher/doc/place_map.h"

#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace nodefit::doc {

Place PlaceAfter(Place start, absl::string_view text) {
  for (size_t end = 0; (end = text.find('\n')) != absl::string_view::npos;) {
    start = {start.line + 1, 1};
    text.remove_prefix(end + 1);
  }
  start.column += text.size();
  return start;
}

Place PlaceMap::Apply(Place place) const {
  for (auto part = parts_.rbegin(); part != parts_.rend(); ++part) {
    const auto& [from, to] = *part;
    if (std::tie(place.line, place.column) < std::tie(from.line, from.column)) continue;
    if (place.line == from.line) return {to.line, place.column - from.column + to.column};
    return {place.line - from.line + to.line, place.column};
  }
  return place;
}

Value PlaceMap::Apply(const Value& value) const {
  Value moved(value.kind(), value.text(), Apply(value.place()));
  for (const Value& item : value.items()) moved.Append(Apply(item));
  for (const Value& member : value.members()) {
    moved.Add(member.key(), Apply(member), Apply(member.key_place()));
  }
  return moved;
}

absl::Status PlaceMap::Apply(const absl::Status& error) const {
  const std::vector<absl::string_view> fields =
      absl::StrSplit(error.message(), absl::MaxSplits(':', 2));
  Place place;
  if (fields.size() != 3 || !absl::SimpleAtoi(fields[0], &place.line) ||
      !absl::SimpleAtoi(fields[1], &place.column)) {
    return error;
  }
  place = Apply(place);
  return {error.code(), absl::StrCat(place.line, ":", place.column, ":", fields[2])};
}

}  // namespace nodefit::doc
