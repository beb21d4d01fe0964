#include "matcher/lint/lint.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matcher/lint/checks.h"

namespace nodefit::matcher {
namespace {

// `message` is ":LINE:COLUMN: cause" or ": cause", as an error about a nameless source reads.
Finding UnreadableFinding(absl::string_view message) {
  Finding finding{Finding::Severity::kError};
  absl::ConsumePrefix(&message, ":");
  const std::vector<absl::string_view> parts = absl::StrSplit(message, absl::MaxSplits(':', 2));
  if (parts.size() == 3 && absl::SimpleAtoi(parts[0], &finding.place.line) &&
      absl::SimpleAtoi(parts[1], &finding.place.column)) {
    message = parts[2];
  }
  finding.message = std::string(absl::StripPrefix(message, " "));
  return finding;
}

void CheckSpec(const Spec& spec, Warnings warnings) {
  for (const CompatibilitySet& set : spec.sets) {
    for (const Rule& rule : set.rules) {
      for (const Term& term : rule.match_features) CheckSpelling(term, warnings);
      for (const std::vector<Term>& entry : rule.match_any) {
        for (const Term& term : entry) CheckSpelling(term, warnings);
      }
      CheckTemplate(rule, warnings);
    }
    CheckVersionParts(set, warnings);
  }
  CheckLogic(spec, warnings);
  CheckHelperSets(spec, warnings);
}

}  // namespace

std::vector<Finding> LintSpec(std::string bytes) {
  absl::StatusOr<SpecReading> reading = ReadSpec(std::move(bytes), "");
  if (!reading.ok()) return {UnreadableFinding(reading.status().message())};
  std::vector<Finding> findings = std::move(reading->findings);
  if (std::none_of(findings.begin(), findings.end(), [](const Finding& each) {
        return each.severity == Finding::Severity::kError;
      })) {
    CheckSpec(reading->spec, Warnings(findings));
  }
  // A YAML alias repeats what it stands for, and so its findings.
  const auto key = [](const Finding& each) {
    return std::tie(each.place.line, each.place.column, each.message);
  };
  std::sort(findings.begin(), findings.end(),
            [&](const Finding& a, const Finding& b) { return key(a) < key(b); });
  findings.erase(std::unique(findings.begin(), findings.end(),
                             [&](const Finding& a, const Finding& b) { return key(a) == key(b); }),
                 findings.end());
  return findings;
}

}  // namespace nodefit::matcher
