#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"
#include "matcher/catalog/cpu_flags.h"
#include "matcher/catalog/known_features.h"
#include "matcher/eval/explain.h"
#include "matcher/features/names.h"
#include "matcher/lint/checks.h"

namespace nodefit::matcher {
namespace {

using Expressions = std::vector<const Expression*>;

bool TestsValue(const Expression& expression) { return expression.op >= Op::kIn; }

// A few values to try: if any value at all meets every one of `expressions`, one of these does.
// Gives nothing where no such list is known, as for patterns.
std::optional<std::vector<std::string>> Witnesses(const Expressions& expressions) {
  for (const Expression* each : expressions) {
    if (each->op == Op::kIn) return each->values;
    if (each->op == Op::kIsTrue) return std::vector<std::string>{"true"};
    if (each->op == Op::kIsFalse) return std::vector<std::string>{"false"};
  }
  std::vector<std::string> witnesses = {"0"};
  std::set<bool> kinds;
  for (const Expression* each : expressions) {
    if (each->op == Op::kNotIn || each->op == Op::kInRegexp) return std::nullopt;
    for (const Version& bound : each->bounds) {
      kinds.insert(each->compares_versions);
      const size_t count = each->compares_versions ? 3 : 1;
      const int64_t last = bound.numbers[count - 1];
      if (last == std::numeric_limits<int64_t>::max() ||
          last == std::numeric_limits<int64_t>::min()) {
        return std::nullopt;
      }
      const std::string start =
          count == 1 ? "" : absl::StrCat(bound.numbers[0], ".", bound.numbers[1], ".");
      for (const int step : {-1, 0, 1}) witnesses.push_back(absl::StrCat(start, last + step));
    }
  }
  if (kinds.size() > 1) return std::nullopt;
  return witnesses;
}

class LogicChecker {
 public:
  explicit LogicChecker(Warnings& warnings) : warnings_(warnings) {}

  // Sets must come in the order in which they run.
  void Check(const CompatibilitySet& set) {
    bool only_constants = true;
    for (const Rule& rule : set.rules) {
      CheckRule(rule);
      only_constants &= SetsVars(rule) && rule.match_any.empty() && AskNothing(rule.match_features);
    }
    if (!only_constants) return;
    warnings_.Add(set.place,
                  "every node fits, because this set only sets vars and tests nothing; put its "
                  "rules in the set that reads them");
  }

 private:
  void CheckRule(const Rule& rule) {
    for (const Term& term : rule.match_features) CheckTerm(term);
    CheckTogether(rule.match_features, {});
    bool any_always = rule.match_any.empty();
    for (const std::vector<Term>& entry : rule.match_any) {
      for (const Term& term : entry) CheckTerm(term);
      CheckTogether(rule.match_features, entry);
      any_always |= AskNothing(entry);
    }
    if (any_always && !rule.match_any.empty()) {
      warnings_.Add(rule.place,
                    "matchAny always holds, because one of its entries tests nothing; "
                    "remove that entry or give it matchExpressions");
    } else if (any_always && AskNothing(rule.match_features) && !SetsVars(rule)) {
      warnings_.Add(rule.place,
                    "this rule always matches, because it tests nothing; give it "
                    "matchFeatures with matchExpressions");
    }
    for (const auto& [name, value] : rule.vars) vars_.insert(name);
    any_template_ |= rule.vars_template.has_value();
    first_ = false;
  }

  // Asking only for a feature that every node has is asking nothing.
  static bool AskNothing(const std::vector<Term>& terms) {
    return std::all_of(terms.begin(), terms.end(), [](const Term& term) {
      if (term.match_name || FindKnownFeature(term.feature) == nullptr) return false;
      return !term.expressions ||
             std::all_of(term.expressions->begin(), term.expressions->end(),
                         [](const Expression& each) { return each.op == Op::kAny; });
    });
  }

  void Never(doc::Place place, absl::string_view why) {
    warnings_.Add(place, absl::StrCat("this can never match: ", why));
  }

  void CheckTerm(const Term& term) {
    if (term.feature == kRuleMatched && first_) {
      return Never(term.place, "rule.matched does not exist before the first rule has run");
    }
    if (term.match_name && term.match_name->op == Op::kDoesNotExist) {
      Never(term.match_name->place,
            "matchName sees only names that exist; use DoesNotExist in matchExpressions");
    }
    if (!term.expressions) return;
    for (const Expression& expression : *term.expressions) CheckExpression(term, expression);
  }

  void CheckExpression(const Term& term, const Expression& expression) {
    const std::string& element = expression.element;
    if (expression.op == Op::kAny) {
      return warnings_.Add(
          expression.place,
          "an expression without op always holds; write {op: Exists}, for example");
    }
    if (term.feature == kRuleMatched && !any_template_ && !vars_.contains(element)) {
      // Comparing every name with every other would take too long in a huge spec.
      constexpr size_t kMostCompared = 100;
      const std::string nearest =
          vars_.size() > kMostCompared ? "" : Nearest(element, {vars_.begin(), vars_.end()});
      return warnings_.Add(
          expression.place,
          absl::StrCat("no earlier rule has ", Quoted(element), " in its vars, so this ",
                       expression.op == Op::kDoesNotExist ? "always holds; " : "can never match; ",
                       nearest.empty() ? "unlike NFD, nodefit does not count labels"
                                       : Suggest(element, {nearest})));
    }
    if (!TestsValue(expression)) return;
    const KnownFeature* known = FindKnownFeature(term.feature);
    if (known != nullptr && known->shape == KnownFeature::Shape::kFlags &&
        element != kAvx10Version) {
      Never(expression.place, "a flag has no value; use Exists or DoesNotExist");
    } else if (term.feature == "kernel.config" && expression.op >= Op::kIsTrue) {
      Never(expression.place, "an option is \"y\", \"m\" or absent; use In or DoesNotExist");
    } else if (term.feature == kKernelVersion && element == "full" && !expression.bounds.empty() &&
               !expression.compares_versions) {
      Never(expression.place, "the full version is no whole number; add \"type: version\"");
    }
  }

  // Looks for expressions that contradict each other, in terms that must all hold.
  void CheckTogether(const std::vector<Term>& common, const std::vector<Term>& entry) {
    // Two terms on instances may be met by two instances, so each stands alone.
    std::map<std::tuple<std::string, std::string, const Term*>, std::pair<const Term*, Expressions>>
        by_element;
    for (const std::vector<Term>* terms : {&common, &entry}) {
      for (const Term& term : *terms) {
        if (!term.expressions) continue;
        const KnownFeature* known = FindKnownFeature(term.feature);
        const bool alone = known == nullptr || known->shape == KnownFeature::Shape::kInstances;
        for (const Expression& expression : *term.expressions) {
          constexpr size_t kStepsPerInsertion = 20;
          if (!meter_.Spend(kStepsPerInsertion)) return;
          if (expression.op == Op::kAny) continue;
          auto& group = by_element[{term.feature, expression.element, alone ? &term : nullptr}];
          group.first = &term;
          group.second.push_back(&expression);
        }
      }
    }
    for (const auto& [key, group] : by_element) {
      const Expressions& all = group.second;
      if (Satisfiable(*group.first, all)) continue;
      Never(
          all.back()->place,
          absl::StrCat("no node has ",
                       Printable(absl::StrJoin(all, " and ",
                                               [](std::string* out, const Expression* each) {
                                                 out->append(DescribeExpression(*each));
                                               })),
                       all.size() > 1 ? "; for alternatives, use matchAny" : "; widen the bounds"));
    }
  }

  // Whether some value meets all the expressions. Where it cannot tell, the answer is yes.
  bool Satisfiable(const Term& term, const Expressions& all) {
    const auto absent = [](const Expression* each) { return each->op == Op::kDoesNotExist; };
    if (std::all_of(all.begin(), all.end(), absent)) return true;
    if (std::any_of(all.begin(), all.end(), absent)) return false;
    const std::optional<std::vector<std::string>> witnesses = Witnesses(all);
    if (!witnesses) return true;
    const ExpressionTester tester(term, meter_);
    return std::any_of(witnesses->begin(), witnesses->end(), [&](const std::string& value) {
      return std::all_of(
                 all.begin(), all.end(),
                 [&](const Expression* each) { return tester.HoldsForValue(*each, value); }) ||
             meter_.exhausted();
    });
  }

  Warnings& warnings_;
  WorkMeter meter_{kMaxStepsPerNode};
  std::set<std::string> vars_;  // The variables that the rules so far set.
  bool any_template_ = false;
  bool first_ = true;
};

}  // namespace

void CheckLogic(const Spec& spec, Warnings& warnings) {
  LogicChecker checker(warnings);
  for (const CompatibilitySet& set : spec.sets) checker.Check(set);
}

}  // namespace nodefit::matcher
