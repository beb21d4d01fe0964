#include "matcher/lint/lint.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matcher/doc/documents.h"
#include "matcher/lint/checks.h"

namespace nodefit::matcher {
namespace {

void CheckSpec(const Spec& spec, Warnings warnings) {
  for (const CompatibilitySet& set : spec.sets) {
    for (const Rule& rule : set.rules) {
      for (const Term& term : rule.match_features) CheckSpelling(term, warnings);
      for (const std::vector<Term>& entry : rule.match_any) {
        for (const Term& term : entry) CheckSpelling(term, warnings);
      }
      CheckTemplate(rule, warnings);
    }
    CheckModuleNames(set, warnings);
    CheckVersionParts(set, warnings);
  }
  CheckLogic(spec, warnings);
  CheckHelperSets(spec, warnings);
}

std::vector<Finding> FindingsOf(SpecReading reading) {
  if (std::none_of(reading.findings.begin(), reading.findings.end(), [](const Finding& each) {
        return each.severity == Finding::Severity::kError;
      })) {
    CheckSpec(reading.spec, Warnings(reading.findings));
  }
  return std::move(reading.findings);
}

std::vector<Finding> InFileOrder(std::vector<Finding> findings) {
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

std::vector<Finding> LintRequirementObject(const doc::Value& object) {
  RequirementReading reading = ReadRequirement(object);
  if (reading.requirement != nullptr) CheckCrdSchema(object, reading.findings);
  return LintRequirement(std::move(reading));
}

std::vector<Finding> LintManifests(const std::vector<doc::Value>& objects) {
  std::vector<Finding> findings;
  const auto add = [&findings](const std::vector<Finding>& more) {
    findings.insert(findings.end(), more.begin(), more.end());
  };
  std::set<RequirementName> names;
  std::vector<doc::Value> specs;
  for (const doc::Value& object : objects) {
    const std::string& kind = object["kind"].text();
    if (IsRequirement(object)) {
      add(LintRequirementObject(object));
      const RequirementName name = RequirementName::Of(object);
      if (const doc::Value& typed = object["metadata"]["name"];
          !typed.is_null() && !names.insert(name).second) {
        Warnings(findings).Add(typed.place(), "this replaces the earlier " + name.ToString());
      }
    } else if (kind.empty() || kind == "NodeFeatureRule" || kind == "NodeFeatureGroup") {
      specs.push_back(object);
    }
  }
  if (!specs.empty()) add(FindingsOf(ReadSpecDocuments(specs)));
  return InFileOrder(std::move(findings));
}

}  // namespace

Finding FindingOfError(const absl::Status& error, absl::string_view source) {
  absl::string_view message = error.message();
  Finding finding{Finding::Severity::kError};
  absl::ConsumePrefix(&message, absl::StrCat(source, ":"));
  const std::vector<absl::string_view> parts = absl::StrSplit(message, absl::MaxSplits(':', 2));
  if (parts.size() == 3 && absl::SimpleAtoi(parts[0], &finding.place.line) &&
      absl::SimpleAtoi(parts[1], &finding.place.column)) {
    message = parts[2];
  }
  finding.message = std::string(absl::StripPrefix(message, " "));
  return finding;
}

std::vector<Finding> LintSpec(std::string bytes) {
  if (bytes.size() <= kMaxLintedBytes) {
    const absl::StatusOr<std::vector<doc::Value>> objects = doc::ParseObjects(bytes, "");
    if (objects.ok() && std::any_of(objects->begin(), objects->end(), IsRequirement)) {
      return LintManifests(*objects);
    }
  }
  absl::StatusOr<SpecReading> reading = ReadSpec(std::move(bytes), "");
  if (!reading.ok()) return {FindingOfError(reading.status(), "")};
  return InFileOrder(FindingsOf(*std::move(reading)));
}

std::vector<Finding> LintRequirement(RequirementReading reading) {
  if (reading.FirstError() == nullptr && reading.requirement->compatibilities != nullptr) {
    CheckSpec(reading.requirement->compatibilities->spec->spec(), Warnings(reading.findings));
  }
  return InFileOrder(std::move(reading.findings));
}

}  // namespace nodefit::matcher
