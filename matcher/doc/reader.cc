#include "matcher/doc/reader.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::doc {

void Reader::Fail(Place place, absl::string_view cause) {
  if (status_.ok()) status_ = ErrorAt(source_, place, cause);
}

void Reader::Fail(const Value& value, absl::string_view cause) {
  if (value.key().empty()) return Fail(value.place(), cause);
  Fail(value.place(), absl::StrCat(Printable(value.key()), ": ", cause));
}

void Reader::Check(const Value& value, const absl::Status& status) {
  if (!status.ok()) Fail(value, status.message());
}

void Reader::Expected(const Value& value, absl::string_view what) {
  if (value.is_null()) return;
  const std::string found =
      value.is_scalar() ? Quoted(value.text()) : std::string(value.KindName());
  Fail(value, absl::StrCat("expected ", what, ", found ", found));
}

const Value& Reader::Map(const Value& value) {
  if (!value.is_map()) Expected(value, "a map");
  return value;
}

const Value& Reader::Map(const Value& value, const std::vector<absl::string_view>& keys) {
  for (const Value& member : Map(value).members()) {
    if (!status_.ok()) break;
    if (std::find(keys.begin(), keys.end(), member.key()) == keys.end()) {
      Fail(member.key_place(),
           absl::StrCat("unknown key ", Quoted(member.key()), "; ", Suggest(member.key(), keys)));
    } else if (const Value* last = value.Find(member.key()); last != &member) {
      Fail(last->key_place(), absl::StrCat("repeated key ", Quoted(member.key())));
    }
  }
  return value;
}

const std::vector<Value>& Reader::List(const Value& value) {
  if (!value.is_list()) Expected(value, "a list");
  return value.items();
}

std::string Reader::Text(const Value& value, absl::string_view fallback) {
  if (value.is_scalar()) return value.text();
  Expected(value, "text");
  return std::string(fallback);
}

std::string Reader::RequiredText(const Value& map, absl::string_view key) {
  std::string text = Text(map[key]);
  if (text.empty()) Fail(map.place(), absl::StrCat(key, " is required"));
  return text;
}

std::vector<std::string> Reader::Texts(const Value& value) {
  std::vector<std::string> texts;
  for (const Value& item : List(value)) {
    if (item.is_null()) Fail(value, "the list has an empty item");
    texts.push_back(Text(item));
  }
  return texts;
}

size_t Reader::Choice(const Value& value, const std::vector<absl::string_view>& choices,
                      size_t fallback) {
  const auto found = std::find(choices.begin(), choices.end(), value.text());
  if (found != choices.end()) return found - choices.begin();
  Expected(value, absl::StrJoin(choices, " or "));
  return fallback;
}

bool Reader::Bool(const Value& value, bool fallback) {
  if (const std::optional<bool> flag = value.AsBool()) return *flag;
  Expected(value, "true or false, without quotes");
  return fallback;
}

int64_t Reader::Integer(const Value& value, int64_t fallback, int64_t least, int64_t most) {
  const std::optional<int64_t> number = value.AsInteger();
  if (number && *number >= least && *number <= most) return *number;
  Expected(value, absl::StrCat("a whole number from ", least, " to ", most));
  return fallback;
}

double Reader::Real(const Value& value, double fallback, double least, double most) {
  double number = 0;
  if (absl::SimpleAtod(value.text(), &number) && number >= least && number <= most) return number;
  Expected(value, absl::StrCat("a number from ", least, " to ", most));
  return fallback;
}

absl::Duration Reader::Duration(const Value& value, absl::Duration fallback, absl::Duration least) {
  absl::Duration duration;
  if (absl::ParseDuration(value.text(), &duration) && duration >= least &&
      duration != absl::InfiniteDuration()) {
    return duration;
  }
  Expected(value, absl::StrCat("a duration of at least ", absl::FormatDuration(least),
                               ", such as 90s or 15m"));
  return fallback;
}

const Value& Field(const Value& map, absl::string_view key) {
  for (const Value& member : map.members()) {
    if (absl::EqualsIgnoreCase(member.key(), key)) return member;
  }
  return map[key];
}

}  // namespace nodefit::doc
