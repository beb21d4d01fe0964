#pragma once

// Puts verdicts into words.

#include <compare>
#include <cstddef>
#include <string>
#include <vector>

#include "matcher/eval/program.h"

namespace nodefit::matcher {

// Such as "vfio_pci", "major>=6" or "vendor in (8086, 15b3)". Values beyond the most
// are only counted.
std::string DescribeExpression(const Expression& expression, size_t most_values = 5);

// The set's tag, or else its number counted from 1.
std::string NameOfSet(const Program& program, const CompatibilitySet& set);

// What a node lacks, such as "kernel.loadedmodule vfio_pci", with alternatives joined by "or".
// Holds nothing of the node itself, so that the scheduler can count equal reasons together.
std::string DescribeUnmet(const std::vector<Unmet>& unmet);

// One expression as it was tested on one node.
struct ExpressionReport {
  // Null for a term that has no expression and only asks for its feature.
  const Expression* expression;
  Truth truth;
  std::string actual;  // What the node has instead, or has.
};

// Reports on each of a term's expressions, matchName last. Among instances it reports on the one
// that meets the most expressions, so the term holds exactly when all the reports do.
std::vector<ExpressionReport> ExplainTerm(const Trace::TermStep& step);

struct Mismatch {
  auto operator<=>(const Mismatch& other) const = default;

  std::string set;  // See NameOfSet().
  std::string rule;
  std::string feature;
  std::string expression;
  std::string actual;
};

// Each expression that does not hold, in each rule that does not match, once.
std::vector<Mismatch> ListMismatches(const Program& program, const Trace& trace);

}  // namespace nodefit::matcher
