#include "matcher/gardener/semver.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace nodefit::matcher {
namespace {

std::optional<int64_t> Unsigned(absl::string_view text) {
  return !text.empty() && absl::ascii_isdigit(text[0]) ? ParseDecimal(text) : std::nullopt;
}

// Cuts what follows `mark` off `text` and splits it into identifiers; nothing if they are invalid.
std::optional<std::vector<std::string>> TakeSuffix(absl::string_view& text, char mark) {
  const size_t at = text.find(mark);
  if (at == absl::string_view::npos) return std::vector<std::string>();
  std::vector<std::string> identifiers = absl::StrSplit(text.substr(at + 1), '.');
  text = text.substr(0, at);
  for (const std::string& each : identifiers) {
    const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-'; };
    if (each.empty() || !std::all_of(each.begin(), each.end(), allowed)) return std::nullopt;
  }
  return identifiers;
}

// With `wildcards`, "x", "X" or "*" ends the numbers that count as given.
std::optional<SemVer> ParseVersionText(absl::string_view text, bool wildcards) {
  absl::ConsumePrefix(&text, "v");
  if (!TakeSuffix(text, '+')) return std::nullopt;
  std::optional<std::vector<std::string>> prerelease = TakeSuffix(text, '-');
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '.');
  if (!prerelease || parts.size() > 3) return std::nullopt;
  SemVer version{.prerelease = *std::move(prerelease)};
  for (const absl::string_view part : parts) {
    if (wildcards && (part == "x" || part == "X" || part == "*")) break;
    const std::optional<int64_t> number = Unsigned(part);
    if (!number) return std::nullopt;
    version.core.numbers[version.core.given++] = *number;
  }
  return version;
}

std::strong_ordering CompareIdentifiers(const std::string& a, const std::string& b) {
  const std::optional<int64_t> x = Unsigned(a);
  const std::optional<int64_t> y = Unsigned(b);
  if (x && y) return *x <=> *y;
  if (x || y) return x ? std::strong_ordering::less : std::strong_ordering::greater;
  return a <=> b;
}

}  // namespace

std::optional<SemVer> SemVer::Parse(absl::string_view text) {
  return ParseVersionText(text, false);
}

std::strong_ordering SemVer::operator<=>(const SemVer& other) const {
  if (core != other.core) return core <=> other.core;
  if (prerelease.empty() || other.prerelease.empty()) {
    return other.prerelease.size() <=> prerelease.size();
  }
  return std::lexicographical_compare_three_way(prerelease.begin(), prerelease.end(),
                                                other.prerelease.begin(), other.prerelease.end(),
                                                CompareIdentifiers);
}

bool SameLeadingNumbers(const Version& a, const Version& b, int count) {
  return std::equal(a.numbers.begin(), a.numbers.begin() + count, b.numbers.begin());
}

std::optional<std::vector<VersionConstraint::Comparison>> VersionConstraint::ParseConjunction(
    absl::string_view text) {
  std::vector<Comparison> all;
  std::string op;
  for (absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(", \t"), absl::SkipEmpty())) {
    if (word == "-" && op.empty() && !all.empty() && all.back().op.empty()) {
      all.back().op = ">=";
      op = "<=";
      continue;
    }
    for (const char* known : {">=", "<=", "=>", "=<", "!=", "~>", ">", "<", "=", "~", "^"}) {
      if (op.empty() && absl::ConsumePrefix(&word, known)) op = known;
    }
    if (word.empty()) continue;
    const std::optional<SemVer> bound = ParseVersionText(word, true);
    if (!bound) return std::nullopt;
    all.push_back({std::exchange(op, {}), bound->core});
  }
  if (all.empty() || !op.empty()) return std::nullopt;
  return all;
}

std::optional<VersionConstraint> VersionConstraint::Parse(absl::string_view text) {
  VersionConstraint constraint;
  constraint.text_ = std::string(text);
  for (const absl::string_view alternative : absl::StrSplit(text, "||")) {
    std::optional<std::vector<Comparison>> all = ParseConjunction(alternative);
    if (!all) return std::nullopt;
    constraint.alternatives_.push_back(*std::move(all));
  }
  return constraint;
}

bool VersionConstraint::Comparison::Allows(const Version& version) const {
  const bool within = SameLeadingNumbers(version, bound, bound.given);
  const bool below = version < bound;
  if (op == "!=") return !within;
  if (op == "<") return below;
  if (op == ">") return !below && !within;
  if (op == "<=" || op == "=<") return below || within;
  if (op == ">=" || op == "=>") return !below;
  if (op == "~" || op == "~>") {
    return !below && SameLeadingNumbers(version, bound, std::min(bound.given, 2));
  }
  if (op != "^") return within;
  int fixed = std::min(bound.given, 1);  // Up to the first number that is not zero.
  while (fixed < bound.given && bound.numbers[fixed - 1] == 0) ++fixed;
  return !below && SameLeadingNumbers(version, bound, fixed);
}

bool VersionConstraint::Allows(const Version& version) const {
  return std::any_of(alternatives_.begin(), alternatives_.end(), [&](const auto& all) {
    return std::all_of(all.begin(), all.end(),
                       [&](const Comparison& each) { return each.Allows(version); });
  });
}

}  // namespace nodefit::matcher
