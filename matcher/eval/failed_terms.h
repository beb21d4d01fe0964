#pragma once

#include <compare>
#include <string>
#include <vector>

#include "matcher/eval/program.h"

namespace nodefit::matcher {

// A term that a node does not meet, in words that are safe to print.
struct FailedTerm {
  auto operator<=>(const FailedTerm& other) const = default;

  std::string sets;  // Each by its tag or its number. A term that is written twice has several.
  std::string rules;
  std::string feature;
  std::string needs;  // All of its expressions.
  std::string actual;
  std::string hint;  // How the spec could be mended, or empty.
  bool feature_is_absent = false;
  // Whether it stands for several alternatives of one matchAny. What they all ask is said once, as
  // in "vendor=1002 and (device=7400 or device=7401)".
  bool joins_alternatives = false;
};

// Each term that keeps a rule from matching, once. `features` are those of the node.
std::vector<FailedTerm> ListFailedTerms(const Program& program, const Trace& trace,
                                        const FeatureSet& features);

}  // namespace nodefit::matcher
