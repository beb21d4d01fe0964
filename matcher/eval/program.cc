#include "matcher/eval/program.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <optional>
#include <set>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "matcher/base/digest.h"
#include "matcher/eval/back_references.h"
#include "matcher/eval/template_vars.h"
#include "matcher/features/names.h"
#include "matcher/spec/canonical.h"

namespace nodefit::matcher {
namespace {

constexpr size_t kStepsPerTerm = 4;

// A term's result is one of the three truths, or a "no" that blames its matchName or one of its
// expressions. These two functions count those results and number them.
uint64_t CountResults(const Term& term) {
  return 4 + (term.expressions ? term.expressions->size() : 0);
}

uint64_t NumberOf(const TermResult& result, const Term& term) {
  if (result.unmet == nullptr) return static_cast<uint64_t>(result.truth);
  if (term.match_name && result.unmet == &*term.match_name) return 3;
  return 4 + (result.unmet - term.expressions->data());
}

bool CanBeSummarized(const std::vector<Term*>& terms) {
  const auto has_patterns = [](const Expression& each) { return each.op == Op::kInRegexp; };
  uint64_t summaries = 1;
  for (const Term* term : terms) {
    summaries *= CountResults(*term);
    if (summaries > std::numeric_limits<uint32_t>::max()) return false;
    if (term->match_name && has_patterns(*term->match_name)) return false;
    if (term->expressions &&
        std::any_of(term->expressions->begin(), term->expressions->end(), has_patterns)) {
      return false;
    }
  }
  return true;
}

// Sets that rank nodes mostly repeat each other's terms, and a summary needs each only once.
// REQUIRES: they are on one feature, and few enough for CanBeSummarized().
std::vector<const Term*> WithoutRepeats(const std::vector<Term*>& terms) {
  std::vector<const Term*> distinct;
  for (const Term* term : terms) {
    const auto is_the_same = [&](const Term* other) {
      return !term->match_name && !other->match_name && term->expressions && other->expressions &&
             *term->expressions == *other->expressions;
    };
    if (std::ranges::none_of(distinct, is_the_same)) distinct.push_back(term);
  }
  return distinct;
}

}  // namespace

// One evaluation, in three-valued logic.
class Program::Run {
 public:
  Run(const Program& program, Inputs inputs, WorkMeter& meter, const EvaluateOptions& options)
      : program_(program), inputs_(inputs), meter_(meter), options_(options) {}

  Verdict Sets() && {
    for (const CompatibilitySet* set : program_.SelectSets(options_.tags)) {
      const Truth truth = Set(*set);
      verdict_.fits = std::max(verdict_.fits, truth);
      if (truth == Truth::kYes) verdict_.weight = std::max(verdict_.weight, set->weight);
    }
    if (tracing()) back_references_.Pack(meter_, options_.trace);
    if (meter_.exhausted()) return {.fits = Truth::kUnknown};
    if (verdict_.fits == Truth::kUnknown) verdict_.unmet = {unknown_};
    return std::move(verdict_);
  }

 private:
  bool tracing() const { return options_.trace != nullptr; }

  // Every rule runs, even after one has failed, because later sets may read its variables.
  Truth Set(const CompatibilitySet& set) {
    Trace::SetStep step{&set, Truth::kYes};
    for (const Rule& rule : set.rules) {
      if (!meter_.Spend(kStepsPerTerm)) break;
      const size_t blamed = verdict_.unmet.size();
      Trace::RuleStep rule_step = RunRule(rule);
      const std::optional<ElementList> expanded = RunTemplate(rule_step);
      if (step.truth == Truth::kNo) verdict_.unmet.resize(blamed);
      step.truth = std::min(step.truth, rule_step.truth);
      back_references_.Add(rule, rule_step.truth, expanded, meter_);
      if (tracing()) step.rules.push_back(std::move(rule_step));
    }
    const Truth truth = step.truth;
    if (tracing()) options_.trace->sets.push_back(std::move(step));
    return truth;
  }

  // Adds to the verdict's unmet terms if the rule fails.
  Trace::RuleStep RunRule(const Rule& rule) {
    Trace::RuleStep step{&rule};
    const bool keep = tracing() || rule.vars_template;
    const Truth all = Terms(rule, rule.match_features, keep ? &step.match_features : nullptr);
    const size_t blamed = verdict_.unmet.size();
    Truth any = rule.match_any.empty() ? Truth::kYes : Truth::kNo;
    for (const std::vector<Term>& entry : rule.match_any) {
      any = std::max(any, Terms(rule, entry, keep ? &step.match_any.emplace_back() : nullptr));
    }
    if (all == Truth::kNo || any != Truth::kNo) verdict_.unmet.resize(blamed);
    step.truth = std::min(all, any);
    return step;
  }

  // The variables of the rule's template; nothing if they are unknown. A failure fails the rule.
  std::optional<ElementList> RunTemplate(Trace::RuleStep& step) {
    const Rule& rule = *step.rule;
    ElementList vars;
    if (!rule.vars_template) return vars;
    if (step.truth != Truth::kYes) return std::nullopt;
    std::vector<const std::vector<Trace::TermStep>*> runs;
    runs.reserve(step.match_any.size() + 1);
    for (const std::vector<Trace::TermStep>& entry : step.match_any) runs.push_back(&entry);
    if (!rule.match_features.empty()) runs.push_back(&step.match_features);
    bool known = true;
    for (const std::vector<Trace::TermStep>* terms : runs) {
      Truth truth = meter_.exhausted() ? Truth::kUnknown : Truth::kYes;
      for (const Trace::TermStep& term : *terms) truth = std::min(truth, term.result.truth);
      known &= truth != Truth::kUnknown;
      if (truth != Truth::kYes) continue;
      const absl::StatusOr<ElementList> made = ExpandVars(*rule.vars_template, *terms, meter_);
      if (!made.ok()) {
        step.truth = Truth::kNo;
        step.template_error = std::string(made.status().message());
        verdict_.unmet.push_back({&rule});
        return std::nullopt;
      }
      vars.insert(vars.end(), made->begin(), made->end());
    }
    if (!known) return std::nullopt;
    return vars;
  }

  // Blames the first term that fails.
  Truth Terms(const Rule& rule, const std::vector<Term>& terms,
              std::vector<Trace::TermStep>* steps) {
    meter_.Spend(1);
    Truth all = Truth::kYes;
    for (const Term& term : terms) {
      if (!meter_.Spend(kStepsPerTerm) || (all == Truth::kNo && steps == nullptr)) break;
      const Trace::TermStep step = RunTerm(term);
      if (step.result.truth == Truth::kNo && all != Truth::kNo) {
        verdict_.unmet.push_back({&rule, &term, step.result.unmet});
      }
      if (step.result.truth == Truth::kUnknown && unknown_.term == nullptr) {
        unknown_ = {&rule, &term};
      }
      all = std::min(all, step.result.truth);
      if (steps != nullptr) steps->push_back(step);
    }
    return all;
  }

  Trace::TermStep RunTerm(const Term& term) {
    const absl::Span<const Term* const> unknown = options_.unknown_terms;
    if (std::find(unknown.begin(), unknown.end(), &term) != unknown.end()) {
      return {&term, Feature::Unknown(), {Truth::kUnknown}};
    }
    if (!term.input) {
      const Feature* feature = back_references_.For(term, meter_, options_.trace);
      return {&term, feature, EvaluateTerm(term, feature, meter_)};
    }
    const Feature* feature = inputs_[*term.input];
    TermMemo* memo = options_.memo;
    return {&term, feature,
            memo != nullptr ? memo->Evaluate(term, feature, meter_)
                            : EvaluateTerm(term, feature, meter_)};
  }

  const Program& program_;
  Inputs inputs_;
  WorkMeter& meter_;
  const EvaluateOptions& options_;
  BackReferences back_references_;
  Verdict verdict_;
  Unmet unknown_;
};

Program::Program(Spec spec) : spec_(std::move(spec)) {
  std::vector<std::string> set_digests;
  std::set<absl::string_view> tags;
  for (const CompatibilitySet& set : spec_.sets) {
    set_digests.push_back(Sha256(CanonicalText(set)));
    tags.insert(set.tag);
  }
  digest_ = Sha256(absl::StrJoin(set_digests, ""));
  tags_.assign(tags.begin(), tags.end());
  if (tags.size() > 1) set_digests_ = std::move(set_digests);

  std::map<std::string, std::vector<Term*>> terms_by_feature;
  const auto collect = [&](std::vector<Term>& terms) {
    for (Term& term : terms) {
      if (term.feature != kRuleMatched) terms_by_feature[term.feature].push_back(&term);
    }
  };
  bool has_template = false;
  for (CompatibilitySet& set : spec_.sets) {
    for (Rule& rule : set.rules) {
      has_template |= static_cast<bool>(rule.vars_template);
      collect(rule.match_features);
      for (std::vector<Term>& entry : rule.match_any) collect(entry);
    }
  }
  features_.reserve(terms_by_feature.size());
  for (const auto& [feature, terms] : terms_by_feature) {
    for (Term* term : terms) term->input = features_.size();
    features_.push_back(feature);
    if (!has_template && CanBeSummarized(terms))
      std::ranges::copy(WithoutRepeats(terms), std::back_inserter(summarized_terms_));
  }
}

std::string Program::Digest(absl::Span<const std::string> tags) const {
  if (tags.empty() || set_digests_.empty()) return digest_;
  std::string selected;
  for (const CompatibilitySet* set : SelectSets(tags)) {
    selected += set_digests_[set - spec_.sets.data()];
  }
  return Sha256(selected);
}

bool Program::HasTag(absl::string_view tag) const { return std::ranges::binary_search(tags_, tag); }

std::vector<const CompatibilitySet*> Program::SelectSets(absl::Span<const std::string> tags) const {
  std::vector<const CompatibilitySet*> selected;
  for (const CompatibilitySet& set : spec_.sets) {
    if (std::find(tags.begin(), tags.end(), set.tag) != tags.end()) selected.push_back(&set);
  }
  if (!selected.empty()) return selected;
  for (const CompatibilitySet& set : spec_.sets) selected.push_back(&set);
  return selected;
}

int64_t Program::HighestWeight(absl::Span<const std::string> tags) const {
  int64_t highest = 0;
  for (const CompatibilitySet* set : SelectSets(tags)) highest = std::max(highest, set->weight);
  return highest;
}

bool Program::AlwaysRequires(absl::string_view feature, absl::string_view flag,
                             absl::Span<const std::string> tags) const {
  const auto term_requires = [&](const Term& term) {
    return term.feature == feature && term.expressions &&
           std::any_of(term.expressions->begin(), term.expressions->end(), [&](const auto& each) {
             return each.op == Op::kExists && each.element == flag;
           });
  };
  const auto rule_requires = [&](const Rule& rule) {
    return std::any_of(rule.match_features.begin(), rule.match_features.end(), term_requires);
  };
  const std::vector<const CompatibilitySet*> sets = SelectSets(tags);
  return std::all_of(sets.begin(), sets.end(), [&](const CompatibilitySet* set) {
    return std::any_of(set->rules.begin(), set->rules.end(), rule_requires);
  });
}

std::vector<const Feature*> Program::InputsFrom(const FeatureSet& features) const {
  std::vector<const Feature*> inputs;
  inputs.reserve(features_.size());
  for (const std::string& name : features_) inputs.push_back(features.Find(name));
  return inputs;
}

Verdict Program::Evaluate(Inputs inputs, WorkMeter& meter, const EvaluateOptions& options) const {
  return Run(*this, inputs, meter, options).Sets();
}

std::optional<uint32_t> Program::Summarize(size_t input, const Feature* feature, WorkMeter& meter,
                                           TermMemo& memo) const {
  const auto terms = std::ranges::equal_range(summarized_terms_, input, {},
                                              [](const Term* term) { return *term->input; });
  if (terms.empty()) return std::nullopt;
  uint64_t summary = 0;
  for (const Term* term : terms) {
    meter.Spend(kStepsPerTerm);
    summary =
        summary * CountResults(*term) + NumberOf(memo.EvaluateOnce(*term, feature, meter), *term);
  }
  return summary;
}

}  // namespace nodefit::matcher
