#include "matcher/features/version.h"

#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace nodefit::matcher {

std::optional<Version> Version::Parse(absl::string_view text) {
  absl::ConsumePrefix(&text, "v");
  Version version;
  for (int64_t& number : version.numbers) {
    if (text.empty() || !absl::ascii_isdigit(text[0])) break;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc()) return std::nullopt;
    ++version.given;
    text.remove_prefix(end - text.data());
    if (!absl::ConsumePrefix(&text, ".")) break;
  }
  if (version.given == 0) return std::nullopt;
  return version;
}

std::optional<int64_t> ParseDecimal(absl::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace nodefit::matcher
