#include "matcher/eval/explain.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"
#include "matcher/eval/modules.h"
#include "matcher/features/names.h"

namespace nodefit::matcher {
namespace {

// The first `most` texts, and a count of the rest.
template <typename Texts>
std::string JoinSome(const Texts& texts, absl::string_view separator, size_t most) {
  constexpr size_t kLongestText = 200;
  std::string joined;
  size_t count = 0;
  for (const auto& text : texts) {
    if (count == most) return absl::StrCat(joined, separator, texts.size() - most, " more");
    absl::StrAppend(&joined, count++ == 0 ? "" : separator,
                    text.empty() ? "\"\"" : Printable(text, kLongestText));
  }
  return joined;
}

std::vector<const Expression*> ExpressionsOf(const Term& term) {
  std::vector<const Expression*> all;
  if (term.expressions) {
    for (const Expression& expression : *term.expressions) all.push_back(&expression);
  }
  if (term.match_name) all.push_back(&*term.match_name);
  return all;
}

std::string DescribeOne(const Unmet& unmet) {
  if (unmet.term == nullptr) return absl::StrCat("a match for rule ", Quoted(unmet.rule->name));
  std::string text = Printable(unmet.term->feature);
  if (unmet.expression != nullptr)
    return absl::StrCat(text, " ", DescribeExpression(*unmet.expression));
  // This runs for each kind of node and is not metered, so it must not grow with the spec.
  constexpr size_t kMostNamed = 4;
  const Term& term = *unmet.term;
  const size_t listed = term.expressions ? term.expressions->size() : 0;
  const size_t count = listed + (term.match_name ? 1 : 0);
  for (size_t i = 0; i < std::min(count, kMostNamed); ++i) {
    absl::StrAppend(&text, i == 0 ? " " : " and ",
                    DescribeExpression(i < listed ? (*term.expressions)[i] : *term.match_name));
  }
  if (count > kMostNamed) absl::StrAppend(&text, " and ", count - kMostNamed, " more");
  return text;
}

Truth TruthOf(bool holds) { return holds ? Truth::kYes : Truth::kNo; }

std::string ActualElement(const Expression& expression, const Feature& feature,
                          const ExpressionTester& tester) {
  if (const std::optional<size_t> index = tester.Find(expression, feature.attributes())) {
    const absl::string_view value = feature.attributes().value(*index);
    return value.empty() ? "\"\"" : Printable(value);
  }
  return tester.Find(expression, feature.flags()) ? "present" : "absent";
}

std::vector<ExpressionReport> ExplainInstances(const std::vector<Expression>& expressions,
                                               const Feature& feature,
                                               const ExpressionTester& tester) {
  size_t best = 0;
  ptrdiff_t best_count = -1;
  for (size_t i = 0; i < feature.instance_count(); ++i) {
    const ptrdiff_t count = std::count_if(
        expressions.begin(), expressions.end(),
        [&](const auto& each) { return tester.HoldsForAttributes(each, feature.instance(i)); });
    if (count > best_count) {
      best = i;
      best_count = count;
    }
  }
  std::vector<ExpressionReport> reports;
  for (const Expression& expression : expressions) {
    const bool holds = tester.HoldsForAttributes(expression, feature.instance(best));
    std::set<absl::string_view> values;
    bool holds_elsewhere = false;
    for (size_t i = holds ? best : 0; i < (holds ? best + 1 : feature.instance_count()); ++i) {
      const Feature::Elements instance = feature.instance(i);
      if (const auto index = tester.Find(expression, instance))
        values.insert(instance.value(*index));
      holds_elsewhere |= !holds && tester.HoldsForAttributes(expression, instance);
    }
    reports.push_back({&expression, TruthOf(holds),
                       absl::StrCat(values.empty() ? "absent" : JoinSome(values, ", ", 8),
                                    holds_elsewhere ? " (no one instance meets all)" : "")});
  }
  return reports;
}

std::vector<ExpressionReport> ExplainExpressions(const std::vector<Expression>& expressions,
                                                 const Feature& feature,
                                                 const ExpressionTester& tester) {
  const bool has_elements = feature.has_flags() || feature.has_attributes();
  std::vector<ExpressionReport> reports;
  bool all_hold = has_elements;
  for (const Expression& expression : expressions) {
    const bool holds = has_elements && tester.HoldsForElements(expression, feature);
    reports.push_back({&expression, TruthOf(holds),
                       has_elements ? ActualElement(expression, feature, tester) : "none listed"});
    all_hold &= holds;
  }
  if (all_hold || feature.instance_count() == 0) return reports;
  return ExplainInstances(expressions, feature, tester);
}

void AppendMismatches(const std::vector<Trace::TermStep>& steps, const Mismatch& where,
                      std::vector<Mismatch>& mismatches) {
  for (const Trace::TermStep& step : steps) {
    if (step.result.truth == Truth::kYes) continue;
    for (const ExpressionReport& report : ExplainTerm(step)) {
      if (report.truth == Truth::kYes) continue;
      mismatches.push_back(
          {where.set, where.rule, Printable(step.term->feature),
           report.expression != nullptr ? DescribeExpression(*report.expression) : "",
           report.actual});
    }
  }
}

}  // namespace

std::string NameOfSet(const Program& program, const CompatibilitySet& set) {
  return set.tag.empty() ? absl::StrCat(&set - program.spec().sets.data() + 1) : Printable(set.tag);
}

std::string DescribeExpression(const Expression& expression, size_t most_values) {
  const std::string name = expression.element.empty() ? "name" : Printable(expression.element);
  const std::string values = JoinSome(expression.values, ", ", most_values);
  const bool single = expression.values.size() == 1;
  switch (expression.op) {
    case Op::kAny:
    case Op::kExists:
      return expression.element.empty() ? "with any name" : name;
    case Op::kDoesNotExist:
      return absl::StrCat("without ", name);
    case Op::kIn:
      return single ? absl::StrCat(name, "=", values) : absl::StrCat(name, " in (", values, ")");
    case Op::kNotIn:
      return single ? absl::StrCat(name, "!=", values)
                    : absl::StrCat(name, " not in (", values, ")");
    case Op::kInRegexp:
      return absl::StrCat(name, " matching ", values);
    case Op::kGt:
      return absl::StrCat(name, ">", values);
    case Op::kGe:
      return absl::StrCat(name, ">=", values);
    case Op::kLt:
      return absl::StrCat(name, "<", values);
    case Op::kLe:
      return absl::StrCat(name, "<=", values);
    case Op::kGtLt:
      return absl::StrCat(name, " strictly between ", JoinSome(expression.values, " and ", 2));
    case Op::kGeLe:
      return absl::StrCat(name, " from ", JoinSome(expression.values, " to ", 2));
    case Op::kIsTrue:
      return absl::StrCat(name, "=true");
    case Op::kIsFalse:
      return absl::StrCat(name, "=false");
  }
  return "";
}

std::string DescribeUnmet(const std::vector<Unmet>& unmet) {
  constexpr size_t kMostNamed = 3;
  constexpr size_t kMostExamined = 16;
  size_t examined = 0;
  std::vector<std::string> named;
  std::set<std::string> seen;
  for (const Unmet& each : unmet) {
    std::string text = DescribeOne(each);
    const bool enough = ++examined > kMostExamined;
    // A spec that accepts a module under each of NFD's names for it still lacks only one thing.
    const bool is_of_modules = each.term != nullptr && IsModuleFeature(each.term->feature);
    if (!enough && !seen.insert(is_of_modules ? ModuleKey(text) : text).second) continue;
    if (enough || named.size() == kMostNamed) {
      named.emplace_back("another alternative");
      break;
    }
    named.push_back(std::move(text));
  }
  return absl::StrJoin(named, " or ");
}

std::vector<ExpressionReport> ExplainTerm(const Trace::TermStep& step) {
  const Term& term = *step.term;
  std::vector<ExpressionReport> reports;
  std::string whole = "present";
  if (step.feature == nullptr || step.result.truth == Truth::kUnknown) {
    whole = step.feature == nullptr ? "no such feature" : "unknown";
    for (const Expression* expression : ExpressionsOf(term)) {
      reports.push_back({expression, step.result.truth, whole});
    }
  } else {
    WorkMeter meter(kMaxStepsPerNode);
    const ExpressionTester tester(term, meter);
    if (term.expressions) reports = ExplainExpressions(*term.expressions, *step.feature, tester);
    if (term.match_name) {
      const bool holds = tester.HoldsForAnyName(*term.match_name, *step.feature);
      reports.push_back({&*term.match_name, TruthOf(holds), holds ? "present" : "no such name"});
    }
    if (step.result.truth == Truth::kNo) whole = "none listed";
  }
  const bool all_hold = std::all_of(reports.begin(), reports.end(),
                                    [](const auto& each) { return each.truth == Truth::kYes; });
  if (reports.empty() || (all_hold && step.result.truth != Truth::kYes)) {
    reports.push_back({nullptr, step.result.truth, whole});
  }
  return reports;
}

std::vector<Mismatch> ListMismatches(const Program& program, const Trace& trace) {
  std::vector<Mismatch> mismatches;
  for (const Trace::SetStep& set : trace.sets) {
    for (const Trace::RuleStep& rule : set.rules) {
      if (rule.truth == Truth::kYes) continue;
      const Mismatch where{.set = NameOfSet(program, *set.set), .rule = Printable(rule.rule->name)};
      if (!rule.template_error.empty()) {
        mismatches.push_back({where.set, where.rule, "", "varsTemplate", rule.template_error});
      }
      AppendMismatches(rule.match_features, where, mismatches);
      std::vector<Mismatch> alternatives;
      bool some_entry_holds = false;
      for (const std::vector<Trace::TermStep>& entry : rule.match_any) {
        const size_t before = alternatives.size();
        AppendMismatches(entry, where, alternatives);
        some_entry_holds |= alternatives.size() == before;
      }
      if (some_entry_holds) continue;
      std::set<std::string> modules;  // Each is named once, however many ways it is sought in.
      for (const Mismatch& each : alternatives) {
        if (!IsModuleFeature(each.feature) || modules.insert(ModuleKey(each.expression)).second) {
          mismatches.push_back(each);
        }
      }
    }
  }
  std::set<Mismatch> seen;
  std::erase_if(mismatches, [&](const Mismatch& each) { return !seen.insert(each).second; });
  return mismatches;
}

}  // namespace nodefit::matcher
