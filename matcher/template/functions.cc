#include "matcher/template/functions.h"

#include <algorithm>
#include <compare>
#include <cstring>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::matcher::tmpl {
namespace {

using Kind = Datum::Kind;
using Outcome = absl::StatusOr<Datum>;

absl::Status WrongType(const Datum& given, absl::string_view wanted) {
  return absl::InvalidArgumentError(absl::StrCat("expected ", wanted, ", got ", given.TypeName()));
}

absl::Status ExpectKinds(const Arguments& arguments, std::initializer_list<Kind> kinds) {
  auto argument = arguments.begin();
  for (const Kind kind : kinds) {
    if (argument->kind() != kind)
      return WrongType(*argument, kind == Kind::kInt ? "int" : "string");
    ++argument;
  }
  return absl::OkStatus();
}

Outcome Len(const Arguments& arguments) {
  const Datum& of = arguments[0];
  if (of.kind() < Kind::kString) return WrongType(of, "a string, list or map");
  return Datum::Int(static_cast<int64_t>(of.text().size() + of.entries().size()));
}

Outcome IndexOnce(const Datum& of, const Datum& key) {
  if (of.kind() == Kind::kMap) {
    if (key.kind() != Kind::kString) return WrongType(key, "a string as the key");
    if (const Datum* found = of.Find(key.text())) return *found;
    // Unlike a field, a missing key gives the empty value of the map's type.
    const Kind held = of.entries().empty() ? Kind::kString : of.entries()[0].second.kind();
    if (held == Kind::kString) return Datum::String("");
    return held == Kind::kList ? Datum::List({}) : Datum::Map({});
  }
  if (of.kind() < Kind::kString) return WrongType(of, "a string, list or map");
  if (key.kind() != Kind::kInt) return WrongType(key, "an int as the index");
  const auto at = static_cast<size_t>(key.number());
  if (at < of.entries().size()) return of.entries()[at].second;
  if (at < of.text().size()) return Datum::Int(static_cast<uint8_t>(of.text()[at]));
  return absl::InvalidArgumentError(absl::StrCat(key.number(), " is out of range"));
}

Outcome Index(const Arguments& arguments) {
  Datum value = arguments[0];
  for (size_t i = 1; i < arguments.size(); ++i) {
    NODEFIT_ASSIGN_OR_RETURN(value, IndexOnce(value, arguments[i]));
  }
  return value;
}

absl::Status Incomparable(const Datum& a, const Datum& b) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot compare ", a.TypeName(), " with ", b.TypeName()));
}

// Whether the first argument equals any of the others.
Outcome Eq(const Arguments& arguments) {
  const Datum& a = arguments[0];
  for (size_t i = 1; i < arguments.size(); ++i) {
    const Datum& b = arguments[i];
    if (a.kind() != b.kind() && (a.kind() == Kind::kNil || b.kind() == Kind::kNil)) continue;
    if (a.kind() != b.kind() || a.kind() > Kind::kString) return Incomparable(a, b);
    if (a.number() == b.number() && a.text() == b.text()) return Datum::Bool(true);
  }
  return Datum::Bool(false);
}

Outcome Ne(const Arguments& arguments) {
  NODEFIT_ASSIGN_OR_RETURN(const Datum equal, Eq(arguments));
  return Datum::Bool(!equal.IsTrue());
}

template <bool kIfLess, bool kIfEqual, bool kIfGreater>
Outcome Ordered(const Arguments& arguments) {
  const Datum& a = arguments[0];
  const Datum& b = arguments[1];
  if (a.kind() != b.kind() || (a.kind() != Kind::kInt && a.kind() != Kind::kString)) {
    return Incomparable(a, b);
  }
  const std::strong_ordering order =
      a.kind() == Kind::kInt ? a.number() <=> b.number() : a.text() <=> b.text();
  if (std::is_eq(order)) return Datum::Bool(kIfEqual);
  return Datum::Bool(std::is_lt(order) ? kIfLess : kIfGreater);
}

Outcome Not(const Arguments& arguments) { return Datum::Bool(!arguments[0].IsTrue()); }

template <bool kFirst>
Outcome EndOfList(const Arguments& arguments) {
  if (arguments[0].kind() != Kind::kList) return WrongType(arguments[0], "a list");
  const Datum::Entries& entries = arguments[0].entries();
  if (entries.empty()) return Datum();
  return (kFirst ? entries.front() : entries.back()).second;
}

template <void (*kEdit)(std::string*)>
Outcome Edited(const Arguments& arguments) {
  NODEFIT_RETURN_IF_ERROR(ExpectKinds(arguments, {Kind::kString}));
  std::string text = arguments[0].text();
  kEdit(&text);
  return Datum::String(text);
}

// START END TEXT, in bytes. A negative start is the beginning; otherwise an end that is negative
// or too large is the end.
Outcome Substr(const Arguments& arguments) {
  NODEFIT_RETURN_IF_ERROR(ExpectKinds(arguments, {Kind::kInt, Kind::kInt, Kind::kString}));
  const std::string& text = arguments[2].text();
  const auto size = static_cast<int64_t>(text.size());
  const int64_t start = std::max<int64_t>(arguments[0].number(), 0);
  int64_t end = arguments[1].number();
  if (arguments[0].number() >= 0 && (end < 0 || end > size)) end = size;
  if (start > end || end > size) return absl::InvalidArgumentError("the bounds are out of range");
  return Datum::String(text.substr(start, end - start));
}

// OLD NEW TEXT. An empty OLD stands before and after each character.
Outcome Replace(const Arguments& arguments) {
  NODEFIT_RETURN_IF_ERROR(ExpectKinds(arguments, {Kind::kString, Kind::kString, Kind::kString}));
  const std::string& old = arguments[0].text();
  absl::string_view text = arguments[2].text();
  std::string out;
  while (out.size() <= kMaxTextBytes) {
    // Unlike find(), memmem() takes linear time on any input.
    const void* found = memmem(text.data(), text.size(), old.data(), old.size());
    if (found == nullptr) break;
    const size_t before = static_cast<const char*>(found) - text.data();
    absl::StrAppend(&out, text.substr(0, before), arguments[1].text());
    text.remove_prefix(before + old.size());
    if (!old.empty()) continue;
    if (text.empty()) break;
    const size_t length = std::max<size_t>(Utf8Length(text), 1);
    out.append(text.data(), length);
    text.remove_prefix(length);
  }
  return Datum::String(absl::StrCat(out, text));
}

Outcome Default(const Arguments& arguments) {
  return arguments.size() > 1 && arguments[1].IsTrue() ? arguments[1] : arguments[0];
}

}  // namespace

const std::vector<Function>& Functions() {
  constexpr size_t kAny = std::numeric_limits<size_t>::max();
  static const auto* const functions = new std::vector<Function>{
      {"and", 1, kAny, nullptr},
      {"default", 1, kAny, Default},
      {"eq", 2, kAny, Eq},
      {"first", 1, 1, EndOfList<true>},
      {"ge", 2, 2, Ordered<false, true, true>},
      {"gt", 2, 2, Ordered<false, false, true>},
      {"index", 1, kAny, Index},
      {"last", 1, 1, EndOfList<false>},
      {"le", 2, 2, Ordered<true, true, false>},
      {"len", 1, 1, Len},
      {"lower", 1, 1, Edited<absl::AsciiStrToLower>},
      {"lt", 2, 2, Ordered<true, false, false>},
      {"ne", 2, 2, Ne},
      {"not", 1, 1, Not},
      {"or", 1, kAny, nullptr},
      {"printf", 1, kAny, Printf},
      {"replace", 3, 3, Replace},
      {"substr", 3, 3, Substr},
      {"trim", 1, 1, Edited<absl::StripAsciiWhitespace>},
      {"upper", 1, 1, Edited<absl::AsciiStrToUpper>},
  };
  return *functions;
}

}  // namespace nodefit::matcher::tmpl
