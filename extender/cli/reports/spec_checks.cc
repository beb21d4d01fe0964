#include "extender/cli/reports/spec_checks.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "extender/io/system/log.h"
#include "matcher/base/text.h"

namespace nodefit::reports {

void WarnOfIgnoredParts(const matcher::Spec& spec) {
  for (const std::string& warning : spec.warnings) {
    Log(LogLevel::kWarning, "a part of the spec is ignored", {{"at", warning}});
  }
}

absl::Status CheckTagsFlag(const std::vector<std::string>& tags,
                           const std::vector<const matcher::Spec*>& specs) {
  std::set<absl::string_view> known;
  for (const matcher::Spec* spec : specs) {
    for (const matcher::CompatibilitySet& set : spec->sets) {
      if (!set.tag.empty()) known.insert(set.tag);
    }
  }
  for (const std::string& tag : tags) {
    if (known.contains(tag)) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "--tags: no set has the tag ", Quoted(tag), "; ",
        known.empty() ? "the spec has no tags" : Suggest(tag, {known.begin(), known.end()})));
  }
  return absl::OkStatus();
}

}  // namespace nodefit::reports
