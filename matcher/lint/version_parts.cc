// Finds versions that are compared part by part. "major at least 7, and minor at least 5" reads
// like "at least 7.5", but refuses 9.0. A part may be compared by size only where each part before
// it is held to one value.

#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"
#include "matcher/features/names.h"
#include "matcher/lint/checks.h"

namespace nodefit::matcher {
namespace {

constexpr std::array<absl::string_view, 3> kPartNames = {"major", "minor", "revision"};

// Which part of which version an element is.
struct VersionPart {
  std::string version;  // The element's name with "*" for the part, such as "gpu.compute.*".
  size_t index;         // Into kPartNames.
};

std::optional<VersionPart> VersionPartOf(absl::string_view element) {
  constexpr auto kWords = std::to_array<std::pair<absl::string_view, size_t>>(
      {{"major", 0}, {"minor", 1}, {"revision", 2}, {"patch", 2}, {"micro", 2}, {"rev", 2}});
  std::string name = absl::AsciiStrToLower(element);
  for (const auto& [word, index] : kWords) {
    const size_t at = absl::string_view(name).rfind(word);
    if (at != absl::string_view::npos)
      return VersionPart{name.replace(at, word.size(), "*"), index};
  }
  return std::nullopt;
}

// What some terms that must all hold ask of one part of a version.
struct PartTests {
  bool tested = false;
  bool held_to_one_value = false;
  const Expression* comparison = nullptr;  // One that compares the part by size.
};

// By feature and VersionPart::version.
using VersionTests = std::map<std::pair<std::string, std::string>, std::array<PartTests, 3>>;

bool HasDottedBound(const Expression& expression) {
  return std::any_of(expression.bounds.begin(), expression.bounds.end(),
                     [](const Version& bound) { return bound.given > 1; });
}

bool AllowsOneValue(const Expression& expression) {
  if (expression.op == Op::kIn) return expression.values.size() == 1;
  return expression.op == Op::kGeLe && expression.bounds.front() == expression.bounds.back();
}

absl::string_view AdviceOnParts(absl::string_view feature) {
  return feature == kKernelVersion
             ? "; compare full with \"type: version\", or write a matchAny with an entry for each "
               "major"
             : "; compare the whole version with \"type: version\" if nodes publish it, or write "
               "a matchAny of a greater major, or the same major with a minor";
}

// Someone else's label that is called "minor" may hold a value such as 1.29.
bool IsKnownToBeOneNumber(const Term& term, const Expression& expression) {
  return term.feature == kKernelVersion || term.feature == "system.osrelease" ||
         absl::StartsWith(expression.element, "nvidia.com/");
}

// Adds what `terms` ask to `tests`. A version that is new to `tests` starts as it is in `outer`.
void GatherVersionTests(const std::vector<Term>& terms, const VersionTests& outer,
                        VersionTests& tests, Warnings& warnings) {
  for (const Term& term : terms) {
    if (!term.expressions) continue;
    for (const Expression& expression : *term.expressions) {
      const std::optional<VersionPart> part = VersionPartOf(expression.element);
      if (!part) continue;
      if (HasDottedBound(expression)) {
        if (!IsKnownToBeOneNumber(term, expression)) continue;
        warnings.Add(expression.place,
                     absl::StrCat(Printable(expression.element), " is a single number",
                                  AdviceOnParts(term.feature)));
        continue;
      }
      const VersionTests::key_type key = {term.feature, part->version};
      if (const auto known = outer.find(key); known != outer.end()) tests.insert(*known);
      PartTests& asked = tests[key][part->index];
      asked.tested = true;
      asked.held_to_one_value |= AllowsOneValue(expression);
      const bool always_holds = expression.op == Op::kGe && expression.bounds.front() == Version();
      if (!expression.bounds.empty() && !always_holds) asked.comparison = &expression;
    }
  }
}

// A version that the usual mistake, two lower bounds, refuses. Empty for other comparisons.
std::string ExampleOfRefusal(const Expression* major, const Expression& minor) {
  if (major == nullptr || major->op != Op::kGe || minor.op != Op::kGe) return "";
  const int64_t least = major->bounds.front().numbers[0];
  if (least == std::numeric_limits<int64_t>::max()) return "";
  return absl::StrCat(", so ", least + 1, ".0 would count as older than ", least, ".",
                      minor.bounds.front().numbers[0]);
}

void WarnOfLooseParts(const VersionTests& tests, Warnings& warnings) {
  for (const auto& [key, parts] : tests) {
    bool earlier_tested = false;
    std::optional<size_t> loose;  // The first part that may have several values.
    for (size_t i = 0; i < parts.size(); ++i) {
      const Expression* comparison = parts[i].comparison;
      if (comparison != nullptr && earlier_tested && loose) {
        warnings.Add(comparison->place,
                     absl::StrCat(Printable(comparison->element), " is compared whatever the ",
                                  kPartNames[*loose],
                                  i == 1 ? ExampleOfRefusal(parts[0].comparison, *comparison) : "",
                                  AdviceOnParts(key.first)));
        break;
      }
      earlier_tested |= parts[i].tested;
      if (!loose && !parts[i].held_to_one_value) loose = i;
    }
  }
}

}  // namespace

void CheckVersionParts(const CompatibilitySet& set, Warnings& warnings) {
  VersionTests common;
  for (const Rule& rule : set.rules) GatherVersionTests(rule.match_features, {}, common, warnings);
  WarnOfLooseParts(common, warnings);
  for (const Rule& rule : set.rules) {
    for (const std::vector<Term>& entry : rule.match_any) {
      VersionTests with_entry;
      GatherVersionTests(entry, common, with_entry, warnings);
      WarnOfLooseParts(with_entry, warnings);
    }
  }
}

}  // namespace nodefit::matcher
