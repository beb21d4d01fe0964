#include "matcher/eval/failed_terms.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"
#include "matcher/eval/explain.h"
#include "matcher/eval/modules.h"
#include "matcher/features/names.h"

namespace nodefit::matcher {
namespace {

using Steps = std::vector<const Trace::TermStep*>;

// Texts in the order in which they first came.
class DistinctTexts {
 public:
  void Add(const std::string& text) {
    if (seen_.insert(text).second) texts_.push_back(text);
  }
  size_t size() const { return texts_.size(); }
  std::string Join(absl::string_view separator) const { return absl::StrJoin(texts_, separator); }

 private:
  std::set<std::string> seen_;
  std::vector<std::string> texts_;
};

Steps FailingAmong(const std::vector<Trace::TermStep>& steps) {
  Steps failing;
  for (const Trace::TermStep& step : steps) {
    if (step.result.truth != Truth::kYes) failing.push_back(&step);
  }
  return failing;
}

// `alternatives` each have the texts of their expressions.
std::string WithCommonPartsOnce(const std::vector<std::vector<std::string>>& alternatives) {
  std::map<std::string, size_t> uses;
  for (const std::vector<std::string>& texts : alternatives) {
    for (const std::string& text : std::set(texts.begin(), texts.end())) ++uses[text];
  }
  DistinctTexts common;
  DistinctTexts rests;
  bool common_is_enough = false;
  for (const std::vector<std::string>& texts : alternatives) {
    DistinctTexts rest;
    for (const std::string& text : texts)
      (uses[text] == alternatives.size() ? common : rest).Add(text);
    common_is_enough |= rest.size() == 0;
    rests.Add(rest.Join(" and "));
  }
  if (common_is_enough) return common.Join(" and ");
  if (common.size() == 0) return rests.Join(" or ");
  return absl::StrCat(common.Join(" and "), " and (", rests.Join(" or "), ")");
}

// Equal for alternatives that ask for the same modules, each under another of NFD's names.
std::string ModulesSoughtBy(const Trace::TermStep& step) {
  std::string text;
  for (const ExpressionReport& report : ExplainTerm(step)) {
    if (report.expression == nullptr) continue;
    absl::StrAppend(
        &text, DescribeExpression(*report.expression, std::numeric_limits<size_t>::max()), "\n");
  }
  return ModuleKey(text);
}

// REQUIRES: the steps are alternatives on one feature, or there is only one.
FailedTerm DescribeSteps(const Steps& steps, const FeatureSet& features) {
  FailedTerm failed{.feature = Printable(steps[0]->term->feature),
                    .feature_is_absent = steps[0]->feature == nullptr,
                    .joins_alternatives = steps.size() > 1};
  std::vector<std::vector<std::string>> alternatives;
  DistinctTexts actual;
  for (const Trace::TermStep* step : steps) {
    std::vector<std::string>& texts = alternatives.emplace_back();
    const std::vector<ExpressionReport> reports = ExplainTerm(*step);
    const bool names_elements = step->feature != nullptr && reports.size() * steps.size() > 1;
    for (const auto& [expression, truth, has] : reports) {
      if (expression != nullptr)
        texts.push_back(DescribeExpression(*expression, std::numeric_limits<size_t>::max()));
      if (truth == Truth::kYes) continue;
      actual.Add(names_elements && expression != nullptr && !expression->element.empty()
                     ? absl::StrCat(Printable(expression->element), ": ", has)
                     : has);
    }
    if (failed.hint.empty()) failed.hint = HintOnModules(*step->term, features);
  }
  failed.needs = WithCommonPartsOnce(alternatives);
  failed.actual = actual.Join("; ");
  return failed;
}

std::vector<FailedTerm> FailedTermsOf(const Trace::RuleStep& rule, const FeatureSet& features) {
  std::vector<Steps> rows;
  for (const Trace::TermStep* step : FailingAmong(rule.match_features)) rows.push_back({step});
  const bool some_entry_holds =
      std::any_of(rule.match_any.begin(), rule.match_any.end(),
                  [](const auto& each) { return FailingAmong(each).empty(); });
  std::map<std::string, size_t> row_of_feature;
  std::set<std::string> modules_sought;
  for (size_t i = 0; i < rule.match_any.size() && !some_entry_holds; ++i) {
    const Steps failing = FailingAmong(rule.match_any[i]);
    // Two terms of one entry must both hold, so neither is an alternative to anything by itself.
    if (failing.size() > 1) {
      for (const Trace::TermStep* step : failing) rows.push_back({step});
      continue;
    }
    if (IsModuleFeature(failing[0]->term->feature) &&
        !modules_sought.insert(ModulesSoughtBy(*failing[0])).second) {
      continue;
    }
    const size_t row =
        row_of_feature.try_emplace(failing[0]->term->feature, rows.size()).first->second;
    rows.resize(std::max(rows.size(), row + 1));
    rows[row].push_back(failing[0]);
  }
  std::vector<FailedTerm> terms;
  if (!rule.template_error.empty())
    terms.push_back({.needs = "varsTemplate", .actual = rule.template_error});
  for (const Steps& steps : rows) terms.push_back(DescribeSteps(steps, features));
  return terms;
}

}  // namespace

std::vector<FailedTerm> ListFailedTerms(const Program& program, const Trace& trace,
                                        const FeatureSet& features) {
  struct Mentions {
    size_t position;
    DistinctTexts sets;
    DistinctTexts rules;
  };
  std::map<FailedTerm, Mentions> found;
  for (const Trace::SetStep& set : trace.sets) {
    for (const Trace::RuleStep& rule : set.rules) {
      if (rule.truth == Truth::kYes) continue;
      for (FailedTerm& term : FailedTermsOf(rule, features)) {
        Mentions& mentions =
            found.try_emplace(std::move(term), Mentions{found.size()}).first->second;
        mentions.sets.Add(NameOfSet(program, *set.set));
        mentions.rules.Add(Printable(rule.rule->name));
      }
    }
  }
  std::vector<FailedTerm> terms(found.size());
  for (const auto& [term, mentions] : found) {
    FailedTerm& placed = terms[mentions.position] = term;
    placed.sets = mentions.sets.Join(", ");
    placed.rules = mentions.rules.Join(", ");
  }
  return terms;
}

}  // namespace nodefit::matcher
