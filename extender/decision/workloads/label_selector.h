#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/decision/eligibility/affinity.h"
#include "matcher/doc/value.h"

namespace nodefit::workloads {

// `labels` is an object's metadata.labels.
bool HoldOnLabels(const decision::Expressions& expressions, const doc::Value& labels);

// What kubectl's -l takes, such as "app=web,tier notin (test,dev),!canary".
class LabelSelector {
 public:
  // Empty text selects everything.
  static absl::StatusOr<LabelSelector> Parse(absl::string_view text);

  bool Selects(const doc::Value& object) const;

 private:
  decision::Expressions expressions_;
};

}  // namespace nodefit::workloads
