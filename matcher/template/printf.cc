#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/template/functions.h"

namespace nodefit::matcher::tmpl {
namespace {

// What follows one "%".
struct Directive {
  bool left = false;
  bool zeros = false;
  bool plus = false;
  size_t width = 0;
  std::optional<size_t> precision;
  char verb = 0;
};

size_t TakeCount(absl::string_view& format) {
  size_t count = 0;
  for (; !format.empty() && absl::ascii_isdigit(format[0]); format.remove_prefix(1)) {
    count = std::min(count * 10 + (format[0] - '0'), kMaxTextBytes + 1);
  }
  return count;
}

absl::StatusOr<Directive> TakeDirective(absl::string_view& format) {
  Directive directive;
  for (; !format.empty() && absl::StrContains("-0+", format[0]); format.remove_prefix(1)) {
    directive.left |= format[0] == '-';
    directive.zeros |= format[0] == '0';
    directive.plus |= format[0] == '+';
  }
  directive.width = TakeCount(format);
  if (absl::ConsumePrefix(&format, ".")) directive.precision = TakeCount(format);
  if (format.empty() || !absl::StrContains("%vsdtqxX", format[0])) {
    return absl::InvalidArgumentError(absl::StrCat("%", Printable(format.substr(0, 1)),
                                                   " is not supported; use v, s, d, t, q, x or X"));
  }
  directive.verb = format[0];
  format.remove_prefix(1);
  return directive;
}

bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

std::string Padded(const std::string& text, size_t width, char fill, bool on_the_right) {
  const size_t length = std::count_if(text.begin(), text.end(), StartsCharacter);
  const std::string padding(width - std::min(width, length), fill);
  return on_the_right ? text + padding : padding + text;
}

std::string FormatInt(int64_t number, const Directive& directive) {
  const uint64_t magnitude = number < 0 ? -static_cast<uint64_t>(number) : number;
  const bool hex = absl::ascii_tolower(directive.verb) == 'x';
  const std::string digits = hex ? absl::StrCat(absl::Hex(magnitude)) : absl::StrCat(magnitude);
  std::string sign = directive.plus && directive.verb != 'v' ? "+" : "";
  if (number < 0) sign = "-";
  const size_t filled = directive.zeros && !directive.left ? directive.width : 0;
  const size_t least = directive.precision.value_or(filled - std::min(filled, sign.size()));
  return sign + Padded(digits, least, '0', false);
}

std::string QuotedAsGo(absl::string_view text) {
  constexpr absl::string_view kEscaped = "\a\b\f\n\r\t\v\\\"";
  constexpr absl::string_view kLetters = "abfnrtv\\\"";
  std::string out = "\"";
  for (const char c : text) {
    if (const size_t at = kEscaped.find(c); at != absl::string_view::npos) {
      out += {'\\', kLetters[at]};
    } else if (absl::ascii_iscntrl(c)) {
      absl::StrAppend(&out, "\\x", absl::Hex(c, absl::kZeroPad2));
    } else {
      out += c;
    }
  }
  return out + '"';
}

std::string FormatString(std::string text, const Directive& directive) {
  size_t characters = 0;
  for (size_t i = 0; directive.precision && i < text.size(); ++i) {
    if (StartsCharacter(text[i]) && characters++ == *directive.precision) text.resize(i);
  }
  if (directive.verb == 'q') return QuotedAsGo(text);
  return absl::ascii_tolower(directive.verb) == 'x' ? absl::BytesToHexString(text) : text;
}

// Go's way to show an argument that has no place: "int=3".
std::string Stray(const Datum& value) {
  std::string text = value.kind() == Datum::Kind::kNil ? "" : absl::StrCat(value.TypeName(), "=");
  value.AppendTo(text);
  return text;
}

std::string Format(const Datum& value, const Directive& directive) {
  const char verb = directive.verb;
  const bool is_int = value.kind() == Datum::Kind::kInt;
  std::string text;
  if (is_int && absl::StrContains("vdxX", verb)) {
    text = FormatInt(value.number(), directive);
  } else if (value.kind() == Datum::Kind::kString && absl::StrContains("vsqxX", verb)) {
    text = FormatString(value.text(), directive);
  } else if (verb == 'v' || (verb == 't' && value.kind() == Datum::Kind::kBool) ||
             (verb == 's' && value.kind() > Datum::Kind::kString)) {
    value.AppendTo(text);
  } else {
    return absl::StrCat("%!", std::string(1, verb), "(", Stray(value), ")");
  }
  if (verb == 'X') absl::AsciiStrToUpper(&text);
  const bool zeros = directive.zeros && !directive.left && !is_int;
  return Padded(text, directive.width, zeros ? '0' : ' ', directive.left);
}

}  // namespace

absl::StatusOr<Datum> Printf(const Arguments& arguments) {
  if (arguments[0].kind() != Datum::Kind::kString) {
    return absl::InvalidArgumentError("the format is no string");
  }
  absl::string_view format = arguments[0].text();
  std::string out;
  size_t next = 1;
  while (!format.empty() && out.size() <= kMaxTextBytes) {
    const char c = format[0];
    format.remove_prefix(1);
    if (c != '%') {
      out += c;
      continue;
    }
    NODEFIT_ASSIGN_OR_RETURN(const Directive directive, TakeDirective(format));
    if (directive.verb == '%') {
      out += '%';
    } else if (next < arguments.size()) {
      out += Format(arguments[next++], directive);
    } else {
      absl::StrAppend(&out, "%!", std::string(1, directive.verb), "(MISSING)");
    }
  }
  for (size_t i = next; i < arguments.size() && out.size() <= kMaxTextBytes; ++i) {
    absl::StrAppend(&out, i == next ? "%!(EXTRA " : ", ", Stray(arguments[i]),
                    i + 1 == arguments.size() ? ")" : "");
  }
  return Datum::String(out);
}

}  // namespace nodefit::matcher::tmpl
