#include "extender/cli/reports/lint_report.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/config/load.h"
#include "extender/io/system/files.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/lint/lint.h"

namespace nodefit::reports {
namespace {

// A config with a faulty kind counts too, so that it gets the error for that.
bool IsOurConfig(const doc::Value& object) {
  return (object["kind"].is_null() || absl::EqualsIgnoreCase(object["kind"].text(), "Config")) &&
         absl::StartsWith(object["apiVersion"].text(), "nodefit.io");
}

// A spec has no kind, so it is known by its keys, of which one may be misspelt.
bool HoldsRules(const doc::Value& object) {
  return matcher::IsRequirement(object) ||
         (object["kind"].is_null() &&
          (object.Find("compatibilities") != nullptr || object["version"].text() == "v1alpha1"));
}

std::vector<matcher::Finding> LintConfig(std::string bytes, const std::string& file) {
  const absl::StatusOr<config::ConfigPtr> config = config::Parse(std::move(bytes), file);
  if (!config.ok()) return {matcher::FindingOfError(config.status(), file)};
  std::vector<matcher::Finding> findings;
  for (const auto& [message, key, value] : (*config)->warnings) {
    findings.push_back({matcher::Finding::Severity::kWarning,
                        {},
                        absl::StrCat(message, " (", key, ": ", Printable(value, 1000), ")")});
  }
  return findings;
}

void LintFile(const std::string& file, bool found_in_folder, LintReport& report) {
  absl::StatusOr<std::string> bytes = ReadFile(file);
  if (!bytes.ok()) {
    report.unreadable.emplace_back(bytes.status().message());
    return;
  }
  // A file that is too large for this is none of a folder's specs, and is refused if it is named.
  const absl::StatusOr<std::vector<doc::Value>> objects = bytes->size() <= matcher::kMaxLintedBytes
                                                              ? doc::ParseObjects(*bytes, file)
                                                              : std::vector<doc::Value>();
  const bool is_config = objects.ok() && std::any_of(objects->begin(), objects->end(), IsOurConfig);
  if (found_in_folder && objects.ok() && !is_config &&
      std::none_of(objects->begin(), objects->end(), HoldsRules))
    return;
  ++report.files;
  for (matcher::Finding& finding :
       is_config ? LintConfig(*std::move(bytes), file) : matcher::LintSpec(*std::move(bytes))) {
    report.findings.push_back({file, std::move(finding)});
  }
}

}  // namespace

LintReport Lint(const std::vector<std::string>& paths) {
  LintReport report;
  for (const std::string& path : paths) {
    const absl::StatusOr<std::vector<std::string>> files = FilesAt(path);
    if (!files.ok()) {
      report.unreadable.emplace_back(files.status().message());
      continue;
    }
    const size_t before = report.files + report.unreadable.size();
    for (const std::string& file : *files) LintFile(file, file != path, report);
    if (report.files + report.unreadable.size() == before)
      report.unreadable.push_back(path + ": the folder has no spec, ImageRequirement or config");
  }
  return report;
}

}  // namespace nodefit::reports
