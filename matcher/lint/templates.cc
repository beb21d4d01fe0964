#include <set>

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"
#include "matcher/lint/checks.h"

namespace nodefit::matcher {

void CheckTemplate(const Rule& rule, Warnings& warnings) {
  if (!rule.vars_template) return;
  std::set<absl::string_view> features;
  const auto collect = [&features](const std::vector<Term>& terms) {
    for (const Term& term : terms) features.insert({term.feature, term.typed_feature});
  };
  collect(rule.match_features);
  for (const std::vector<Term>& entry : rule.match_any) collect(entry);
  for (const std::vector<std::string>& path : rule.vars_template->PathsFromRoot()) {
    if (path.size() < 2) continue;
    const std::string feature = absl::StrCat(path[0], ".", path[1]);
    if (features.contains(feature)) continue;
    warnings.Add(
        rule.place,
        absl::StrCat(
            "varsTemplate reads .", Printable(feature),
            ", but sees only what this rule's terms matched; add a term on it, or mend the name"));
    return;
  }
}

}  // namespace nodefit::matcher
