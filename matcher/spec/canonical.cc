#include "matcher/spec/canonical.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"

namespace nodefit::matcher {
namespace {

// The length in front of each part keeps a user's text from imitating the structure.
std::string Joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) absl::StrAppend(&text, part.size(), ":", part);
  return text;
}

std::string Unordered(std::vector<std::string> parts) {
  std::sort(parts.begin(), parts.end());
  return Joined(parts);
}

std::string ExpressionText(const Expression& expression) {
  return Joined(
      {expression.element, std::string(OpNames()[static_cast<size_t>(expression.op)]),
       expression.compares_versions ? "version" : "",
       expression.bounds.empty() ? Unordered(expression.values) : Joined(expression.values)});
}

// A template sees the feature's name as it was typed, and may see the order of the expressions.
std::string TermsText(const std::vector<Term>& terms, bool for_template) {
  std::vector<std::string> parts;
  for (const Term& term : terms) {
    std::string tests;
    if (term.expressions) {
      std::vector<std::string> expressions;
      for (const Expression& each : *term.expressions) expressions.push_back(ExpressionText(each));
      tests = "=" + (for_template ? Joined(expressions) : Unordered(expressions));
    }
    parts.push_back(Joined({for_template ? term.typed_feature : term.feature, tests,
                            term.match_name ? ExpressionText(*term.match_name) : ""}));
  }
  return Joined(parts);
}

std::string RuleText(const Rule& rule) {
  const bool has_template = rule.vars_template.has_value();
  std::vector<std::string> alternatives;
  alternatives.reserve(rule.match_any.size());
  for (const auto& entry : rule.match_any) alternatives.push_back(TermsText(entry, has_template));
  std::vector<std::string> vars;
  vars.reserve(rule.vars.size());
  for (const auto& [name, value] : rule.vars) vars.push_back(Joined({name, value}));
  // When a template fails, the reason names its rule.
  return Joined({TermsText(rule.match_features, has_template), Joined(alternatives),
                 Unordered(vars), rule.vars_template_source, has_template ? rule.name : ""});
}

}  // namespace

std::string CanonicalText(const CompatibilitySet& set) {
  std::vector<std::string> parts = {absl::StrCat(set.weight)};
  for (const Rule& rule : set.rules) parts.push_back(RuleText(rule));
  return Joined(parts);
}

}  // namespace nodefit::matcher
