#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "matcher/eval/term.h"
#include "matcher/eval/term_memo.h"
#include "matcher/features/feature_set.h"
#include "matcher/spec/spec.h"

namespace nodefit::matcher {

// The work that one spec may take on one node.
inline constexpr int64_t kMaxStepsPerNode = 20'000'000;

// One feature for each name in Program::features(): null if absent, or Feature::Unknown().
using Inputs = absl::Span<const Feature* const>;

// Why a set did not match. Points into the Program.
struct Unmet {
  const Rule* rule = nullptr;
  const Term* term = nullptr;              // Null if the rule failed although its terms hold.
  const Expression* expression = nullptr;  // Null if the term failed as a whole.
};

struct Verdict {
  // kUnknown if the answer depends on an unknown feature, or the meter ran out.
  Truth fits = Truth::kNo;
  // The highest weight among the sets that match; at least 0.
  int64_t weight = 0;
  // For each set that does not match, its first failed term: one for each entry, if it is
  // matchAny that failed. Under kUnknown, a term whose feature is unknown.
  std::vector<Unmet> unmet;
};

// Every step of one evaluation, in the shape of the spec. Points into the Program and the inputs.
struct Trace {
  struct TermStep {
    const Term* term;
    const Feature* feature;  // What the term was tested against.
    TermResult result;
  };
  struct RuleStep {
    const Rule* rule;
    Truth truth;
    std::vector<TermStep> match_features;
    std::vector<std::vector<TermStep>> match_any;
    std::string template_error;  // Why the rule failed although its terms hold.
  };
  struct SetStep {
    const CompatibilitySet* set;
    Truth truth;
    std::vector<RuleStep> rules;
  };

  std::vector<SetStep> sets;
  // Each state of rule.matched; the last is the final one.
  std::vector<FeaturePtr> back_references;
};

struct EvaluateOptions {
  // Only sets with one of these tags are run, unless the spec has no such set.
  absl::Span<const std::string> tags;
  TermMemo* memo = nullptr;
  Trace* trace = nullptr;
  // For features that are known only in part: the terms that ask about the rest.
  absl::Span<const Term* const> unknown_terms;
};

// A compatibility spec, prepared for checking against many nodes.
// Thread-safe: nothing observable changes after construction.
class Program {
 public:
  // REQUIRES: `spec` was read without errors.
  explicit Program(Spec spec);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Spec& spec() const { return spec_; }
  // A digest of what the sets that `tags` select ask and weigh; see CanonicalText().
  std::string Digest(absl::Span<const std::string> tags = {}) const;
  // The features that the verdict depends on, in order of name.
  const std::vector<std::string>& features() const { return features_; }

  bool HasTag(absl::string_view tag) const;
  // The highest weight among the sets that `tags` select; at least 0.
  int64_t HighestWeight(absl::Span<const std::string> tags) const;

  // Whether each set that `tags` select has a rule that asks outright for the flag to exist.
  bool AlwaysRequires(absl::string_view feature, absl::string_view flag,
                      absl::Span<const std::string> tags) const;

  std::vector<const Feature*> InputsFrom(const FeatureSet& features) const;

  // A mismatch is a Verdict, not an error. Does no I/O, but may compile patterns, so callers
  // should keep the result.
  [[nodiscard]] Verdict Evaluate(Inputs inputs, WorkMeter& meter,
                                 const EvaluateOptions& options = {}) const;

  // The results of all terms on the feature at position `input` of features(), as one number.
  // Features with equal summaries give equal verdicts. There is none if the spec has a template,
  // which may read more of the feature, or if those terms are many or have patterns.
  std::optional<uint32_t> Summarize(size_t input, const Feature* feature, WorkMeter& meter,
                                    TermMemo& memo) const;

 private:
  class Run;

  std::vector<const CompatibilitySet*> SelectSets(absl::Span<const std::string> tags) const;

  Spec spec_;
  std::vector<std::string> set_digests_;  // Empty if all sets have the same tag, or none.
  std::string digest_;                    // Of all sets.
  std::vector<absl::string_view> tags_;   // Sorted.
  std::vector<std::string> features_;
  // In order of Term::input. A feature that has no summary has none here.
  std::vector<const Term*> summarized_terms_;
};

}  // namespace nodefit::matcher
