#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "matcher/eval/term.h"

namespace nodefit::matcher {

// What terms gave for the features and instances seen so far, to share work between nodes. It goes
// by address, so it is valid only while those terms and features live. Thread-compatible.
class TermMemo {
 public:
  // As EvaluateTerm().
  TermResult Evaluate(const Term& term, const Feature* feature, WorkMeter& meter);
  // The same, for a caller that will not ask about this feature again.
  TermResult EvaluateOnce(const Term& term, const Feature* feature, WorkMeter& meter);

 private:
  absl::flat_hash_map<std::pair<const Term*, const Feature*>, TermResult> results_;
  absl::flat_hash_map<const Term*, InstanceMemo> instances_;
};

}  // namespace nodefit::matcher
