#pragma once

#include <memory>
#include <optional>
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
                      outcome.text, outcome.demand);
  }

  bool fits = false;
  // For a node that fits: from 0 to 1, or negative if the check expresses none.
  double preference = -1;
  // For a node that does not fit. The text continues "node(s) " and names no node, so that the
  // scheduler can count equal ones together.
  Reason reason = Reason::kSpec;
  std::string text;
  // If it is not empty, `text` ends by naming a piece of evidence, and the image's name and then
  // this follow it: "have CUDA 11.8, but NVIDIA_REQUIRE_CUDA of", IMAGE, "needs 12".
  std::string demand;
};

// A test of a node, as a function of some of the node's features. Thread-safe: immutable.
class Check {
 public:
  virtual ~Check() = default;

  // The check's canonical content. Checks with equal keys give equal verdicts, and the key of a
  // given check is the same in every process and release.
  virtual std::string Key() const = 0;
  // What it asks, in a few words that are safe to print, such as "x86-64-v3".
  virtual std::string Describe() const = 0;
  // The form in which it is stored, which ReadCheck() reads in this and every later release.
  virtual doc::Value ToValue() const = 0;
  virtual std::vector<std::string> Features() const = 0;
  // `inputs` follow Features(). If the meter runs out before the outcome is known, the outcome
  // should say so and not fit.
  virtual Outcome Evaluate(Inputs inputs, WorkMeter& meter, TermMemo& memo) const = 0;
  // All that the check can see of a feature at position `input` of Features(), as a number:
  // Evaluate() treats features with equal summaries alike. It means nothing if the meter runs out.
  virtual std::optional<uint32_t> Summarize(size_t /*input*/, const Feature* /*feature*/,
                                            WorkMeter& /*meter*/, TermMemo& /*memo*/) const {
    return std::nullopt;
  }
};

using CheckPtr = std::shared_ptr<const Check>;

// The start of a Check::ToValue().
inline doc::Value CheckOfKind(absl::string_view kind) {
  return doc::Value::Map().SetText("kind", kind);
}

}  // namespace nodefit::matcher
