#include "extender/admission/requirement_guard.h"

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/io/system/log.h"
#include "matcher/doc/json.h"
#include "matcher/lint/lint.h"
#include "matcher/needs/requirement.h"

namespace nodefit::admission {
namespace {

// The API server cuts warnings short once they pass 4 KiB together.
std::vector<std::string> FirstFindings(const std::vector<matcher::Finding>& findings,
                                       matcher::Finding::Severity severity,
                                       const doc::Value& spec) {
  constexpr size_t kShown = 10;
  std::vector<std::string> texts;
  size_t count = 0;
  for (const matcher::Finding& finding : findings) {
    if (finding.severity != severity || ++count > kShown) continue;
    texts.push_back(matcher::DescribeByPath(finding, spec));
  }
  if (count > kShown) {
    texts.push_back(absl::StrCat("and ", count - kShown, " more, which \"nodefit lint\" shows"));
  }
  return texts;
}

}  // namespace

std::string AnswerRequirement(const Review& review, const cluster::View& view) {
  using enum matcher::Finding::Severity;
  const std::string json = doc::ToJson(review.object()["spec"]);
  // An object that is invalid already must still be able to lose a finalizer or gain a label.
  if (!review.creates() && json == doc::ToJson(review.old_object()["spec"])) return review.Allow();

  const matcher::RequirementName name = matcher::RequirementName::Of(review.object());
  const auto refuse = [&](absl::string_view why) {
    Log(LogLevel::kInfo, "refused a requirement", {{"object", name.ToString()}, {"error", why}});
    return review.Refuse(absl::StrCat(name.ToString(), " ", why));
  };
  const absl::StatusOr<doc::Value> spec = matcher::ParseRequirementSpec(json);
  if (!spec.ok()) return refuse(absl::StrCat("is invalid: ", spec.status().message()));
  const matcher::RequirementReading reading = matcher::ReadRequirement(name, *spec);
  const std::vector<matcher::Finding> findings = matcher::LintRequirement(reading);
  const std::vector<std::string> errors = FirstFindings(findings, kError, *spec);
  if (!errors.empty()) return refuse("is invalid: " + absl::StrJoin(errors, "; "));
  const std::string objection = view.requirement_room->ObjectionTo(*reading.requirement);
  if (!objection.empty()) return refuse(objection + "; delete or merge some objects first");
  return review.AllowWith(FirstFindings(findings, kWarning, *spec));
}

}  // namespace nodefit::admission
