#include "extender/cli/host/report.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"
#include "matcher/eval/explain.h"
#include "matcher/features/names.h"

namespace nodefit::host {
namespace {

using doc::Value;
using matcher::Trace;
using matcher::Truth;
using Steps = std::vector<Trace::TermStep>;

void AddTruth(Truth truth, Value& map) {
  map.Add("isMatch", Value::Bool(truth == Truth::kYes));
  if (truth == Truth::kUnknown) map.Add("isUnknown", Value::Bool(true));
}

Value ExpressionValue(const matcher::Expression& expression) {
  Value value = Value::Map().SetText("op", matcher::OpNames()[static_cast<size_t>(expression.op)]);
  if (!expression.values.empty()) value.Add("value", Value::Strings(expression.values));
  if (expression.compares_versions) value.SetText("type", "version");
  return value;
}

Value MatchedExpressions(const Steps& steps) {
  std::vector<Value> entries;
  for (const Trace::TermStep& step : steps) {
    for (const matcher::ExpressionReport& report : matcher::ExplainTerm(step)) {
      if (report.expression == nullptr) continue;
      const bool by_name = step.term->match_name && report.expression == &*step.term->match_name;
      entries.push_back(Value::Map()
                            .SetText("feature", step.term->typed_feature)
                            .SetText("name", report.expression->element)
                            .Add("expression", ExpressionValue(*report.expression))
                            .SetText("matcherType", by_name ? "matchName" : "matchExpression"));
      AddTruth(report.truth, entries.back());
    }
  }
  std::stable_sort(entries.begin(), entries.end(), [](const Value& a, const Value& b) {
    return std::tie(a["feature"].text(), a["name"].text()) <
           std::tie(b["feature"].text(), b["name"].text());
  });
  Value list = Value::List();
  for (Value& entry : entries) list.Append(std::move(entry));
  return list;
}

Value RuleValue(const Trace::RuleStep& rule) {
  Value value = Value::Map().SetText("name", rule.rule->name);
  AddTruth(rule.truth, value);
  Value entries = Value::List();
  for (const Steps& entry : rule.match_any) {
    entries.Append(Value::Map().Add("matchedExpressions", MatchedExpressions(entry)));
  }
  value.Add("matchedExpressions", MatchedExpressions(rule.match_features))
      .Add("matchedAny", std::move(entries));
  if (!rule.template_error.empty()) value.SetText("error", "varsTemplate: " + rule.template_error);
  return value;
}

void AppendRows(const Steps& steps, const std::string& rule,
                std::vector<std::vector<std::string>>& rows) {
  for (const Trace::TermStep& step : steps) {
    for (const auto& [expression, truth, actual] : matcher::ExplainTerm(step)) {
      rows.push_back({rule, step.term->feature,
                      expression != nullptr ? matcher::DescribeExpression(*expression) : "-",
                      actual, TruthName(truth)});
    }
  }
}

void CollectUnknown(const Steps& steps, std::set<std::string>& features) {
  for (const Trace::TermStep& step : steps) {
    if (step.result.truth == Truth::kUnknown) features.insert(step.term->feature);
  }
}

}  // namespace

std::string TruthName(Truth truth) {
  if (truth == Truth::kUnknown) return "unknown";
  return truth == Truth::kYes ? "yes" : "no";
}

Value NfdReport(const Trace& trace) {
  Value sets = Value::List();
  for (const Trace::SetStep& set : trace.sets) {
    Value rules = Value::List();
    for (const Trace::RuleStep& rule : set.rules) rules.Append(RuleValue(rule));
    sets.Append(Value::Map()
                    .Add("rules", std::move(rules))
                    .SetText("description", set.set->description)
                    .Add("weight", Value::Integer(set.set->weight))
                    .SetText("tag", set.set->tag));
  }
  return sets;
}

std::vector<std::vector<std::string>> ReportRows(const Trace::SetStep& set) {
  std::vector<std::vector<std::string>> rows = {{"RULE", "FEATURE", "NEEDS", "HOST HAS", "MATCH"}};
  for (const Trace::RuleStep& rule : set.rules) {
    const std::string name = rule.rule->name.empty()
                                 ? absl::StrCat("#", rule.rule - set.set->rules.data() + 1)
                                 : rule.rule->name;
    const size_t before = rows.size();
    AppendRows(rule.match_features, name, rows);
    for (size_t i = 0; i < rule.match_any.size(); ++i) {
      AppendRows(rule.match_any[i],
                 absl::StrCat(name, " (option ", i + 1, " of ", rule.match_any.size(), ")"), rows);
    }
    if (!rule.template_error.empty()) {
      rows.push_back({name, "-", "varsTemplate", rule.template_error, TruthName(rule.truth)});
    }
    if (rows.size() == before) rows.push_back({name, "-", "nothing", "-", TruthName(rule.truth)});
  }
  return rows;
}

std::vector<std::string> MissingFacts(const Trace& trace, const Inventory& inventory) {
  std::set<std::string> features;
  for (const Trace::SetStep& set : trace.sets) {
    for (const Trace::RuleStep& rule : set.rules) {
      // A rule of a set that fails may still matter, through its variables.
      const bool sets_vars = !rule.rule->vars.empty() || rule.rule->vars_template;
      if (!sets_vars && (set.truth != Truth::kUnknown || rule.truth != Truth::kUnknown)) continue;
      CollectUnknown(rule.match_features, features);
      for (const Steps& entry : rule.match_any) CollectUnknown(entry, features);
    }
  }
  features.erase(std::string(matcher::kRuleMatched));
  std::vector<std::string> lines;
  for (const std::string& feature : features) {
    const std::string cause = inventory.WhyUnknown(feature);
    lines.push_back(absl::StrCat(
        Printable(feature), ": ",
        cause.empty() ? "the spec asks for an element that nodefit cannot see; give --features "
                        "what `nfd export features` prints"
                      : cause));
  }
  return lines;
}

}  // namespace nodefit::host
