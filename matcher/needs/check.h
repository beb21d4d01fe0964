#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "matcher/eval/program.h"
#include "matcher/needs/reason.h"

namespace nodefit::matcher {

// What a Check says of one node. Nodes with equal outcomes share one.
struct Outcome {
  bool operator==(const Outcome& other) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Outcome& outcome) {
    return H::combine(std::move(state), outcome.fits, outcome.reason, outcome.preference,
                      outcome.text);
  }

  bool fits = false;
  double preference = -1;  // From 0 to 1; negative if the check expresses none.
  // For a node that does not fit. The text continues "node(s) " and names no node, so that the
  // scheduler can count equal ones together.
  Reason reason = Reason::kSpec;
  std::string text;
};

// A test of a node, as a function of some of the node's features. Thread-safe: immutable.
class Check {
 public:
  virtual ~Check() = default;

  // The check's canonical content. Checks with equal keys give equal verdicts, and the key of a
  // given check is the same in every process and release.
  virtual std::string Key() const = 0;
  virtual std::vector<std::string> Features() const = 0;
  // `inputs` follow Features(). If the meter runs out, the outcome should say so and not fit.
  virtual Outcome Evaluate(Inputs inputs, WorkMeter& meter, TermMemo& memo) const = 0;
};

using CheckPtr = std::shared_ptr<const Check>;

}  // namespace nodefit::matcher
