#include "extender/registry/oci/headers.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "matcher/base/text.h"

namespace nodefit::oci {
namespace {

void SkipAny(absl::string_view& text, absl::string_view bytes) {
  text.remove_prefix(std::min(text.find_first_not_of(bytes), text.size()));
}

absl::string_view ConsumeUntil(absl::string_view& text, absl::string_view stops) {
  const absl::string_view word = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(word.size());
  return word;
}

// Reads `= token` or `= "quoted text"`, if that comes next.
bool ConsumeParameterValue(absl::string_view& text, std::string& value) {
  SkipAny(text, " \t");
  if (!absl::ConsumePrefix(&text, "=")) return false;
  SkipAny(text, " \t");
  if (!absl::ConsumePrefix(&text, "\"")) {
    value = std::string(ConsumeUntil(text, " \t,;"));
    return true;
  }
  for (; !text.empty() && !absl::ConsumePrefix(&text, "\""); text.remove_prefix(1)) {
    if (text[0] == '\\' && text.size() > 1) text.remove_prefix(1);
    value += text[0];
  }
  return true;
}

}  // namespace

std::vector<Challenge> ParseChallenges(absl::string_view header) {
  std::vector<Challenge> challenges;
  for (SkipAny(header, " \t,"); !header.empty(); SkipAny(header, " \t,")) {
    std::string name = absl::AsciiStrToLower(ConsumeUntil(header, " \t,="));
    std::string value;
    if (!ConsumeParameterValue(header, value)) {
      challenges.push_back({std::move(name)});
    } else if (!challenges.empty()) {
      challenges.back().parameters[name] = std::move(value);
    }
  }
  return challenges;
}

std::string NextLink(absl::string_view header) {
  for (SkipAny(header, " \t,"); absl::ConsumePrefix(&header, "<"); SkipAny(header, " \t,")) {
    const absl::string_view target = ConsumeUntil(header, ">");
    for (SkipAny(header, "> \t"); absl::ConsumePrefix(&header, ";"); SkipAny(header, " \t")) {
      SkipAny(header, " \t");
      const std::string name = absl::AsciiStrToLower(ConsumeUntil(header, " \t,;="));
      std::string value;
      if (!ConsumeParameterValue(header, value) || name != "rel") continue;
      const std::vector<std::string> relations = SplitList(absl::AsciiStrToLower(value), ' ');
      if (std::count(relations.begin(), relations.end(), "next") != 0) return std::string(target);
    }
  }
  return "";
}

}  // namespace nodefit::oci
