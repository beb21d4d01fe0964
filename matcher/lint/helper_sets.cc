// Finds helper sets: sets whose rules only prepare variables for a later set. A node fits when any
// one set matches, so such a set admits nodes that the later one was written to refuse. It happens
// most in a NodeFeatureRule, where each rule is a set of its own.

#include <algorithm>
#include <map>

#include "matcher/features/names.h"
#include "matcher/lint/checks.h"

namespace nodefit::matcher {
namespace {

class HelperSetFinder {
 public:
  explicit HelperSetFinder(Warnings& warnings) : warnings_(warnings) {}

  // Sets must come in the order in which they run.
  void Check(const CompatibilitySet& set) {
    const bool only_sets_vars = std::all_of(set.rules.begin(), set.rules.end(), SetsVars);
    const CompatibilitySet* helper = only_sets_vars ? &set : nullptr;
    for (const Rule& rule : set.rules) {
      CheckReads(rule.match_features, set);
      for (const std::vector<Term>& entry : rule.match_any) CheckReads(entry, set);
      for (const auto& [name, value] : rule.vars) helper_of_var_[name] = helper;
      if (rule.vars_template) helper_of_template_ = helper;
      if (SetsVars(rule)) latest_helper_ = helper;
    }
  }

 private:
  void CheckReads(const std::vector<Term>& terms, const CompatibilitySet& reader) {
    for (const Term& term : terms) {
      if (term.feature != kRuleMatched) continue;
      if (term.match_name) Warn(latest_helper_, reader);
      if (!term.expressions) continue;
      for (const Expression& expression : *term.expressions) {
        // "If the earlier set did not match" makes the two sets true alternatives.
        if (expression.op == Op::kDoesNotExist) continue;
        const auto found = helper_of_var_.find(expression.element);
        Warn(found != helper_of_var_.end() ? found->second : helper_of_template_, reader);
      }
    }
  }

  void Warn(const CompatibilitySet* helper, const CompatibilitySet& reader) {
    if (helper == nullptr || helper == &reader) return;
    // A weight or tag shows that the earlier set is meant as a fallback.
    if (reader.weight > helper->weight || reader.tag != helper->tag) return;
    warnings_.Add(helper->rules.front().place,
                  "this rule sets vars for a later one, but is in a set of its own, so it makes a "
                  "node fit by itself; put both rules in one set under compatibilities");
  }

  Warnings& warnings_;
  // Each is the set that last wrote the variable, ran a template, or did either. It is null if
  // that set has a rule without variables, and so is more than a helper.
  std::map<std::string, const CompatibilitySet*> helper_of_var_;
  const CompatibilitySet* helper_of_template_ = nullptr;
  const CompatibilitySet* latest_helper_ = nullptr;
};

}  // namespace

void CheckHelperSets(const Spec& spec, Warnings& warnings) {
  HelperSetFinder finder(warnings);
  for (const CompatibilitySet& set : spec.sets) finder.Check(set);
}

}  // namespace nodefit::matcher
