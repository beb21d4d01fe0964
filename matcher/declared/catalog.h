#pragma once

// Node Declared Features (KEP-5328): which ones a Pod needs of its node.

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/selection.h"
#include "matcher/doc/value.h"
#include "matcher/features/version.h"

namespace nodefit::matcher {

// A test of a Pod's `spec`. The path is keys between dots; `a|b` takes either key, and `[]` after
// a key takes every item, as in "containers|initContainers[].ports[].protocol". It holds when
// some value found there is `equals` or among `one_of` or, without those, is not null, false or
// empty.
struct PodCondition {
  static absl::Status ValidatePath(absl::string_view path);

  bool Holds(const doc::Value& spec) const;

  std::string path;
  std::optional<std::string> equals;
  std::vector<std::string> one_of;
};

struct DeclaredFeature {
  // Whether a control plane of that version has stopped requiring the feature.
  bool Retired(const std::optional<Version>& server) const;
  // Whether scheduling needs the feature: there are conditions, and all hold.
  bool NeededBy(const doc::Value& pod) const;

  std::string name;
  Version since;
  std::vector<PodCondition> scheduling;
  // Whether changing a bound Pod needs the feature.
  bool (*update)(const doc::Value& old_pod, const doc::Value& new_pod) = nullptr;
  std::optional<Version> dropped_in;
  std::optional<Version> max_version;  // Inclusive.
  // An operator's feature is also needed by an update that makes its conditions hold. Kubernetes
  // does not do that for its own.
  bool custom = false;
};

// Whether `name` is one that a kubelet could declare.
bool IsDeclaredFeatureName(absl::string_view name);

// The features of Kubernetes, and those that an operator adds. Thread-compatible.
// An absent server version stands for the newest. Results are in order of name.
class DeclaredCatalog {
 public:
  DeclaredCatalog();

  // Replaces one of the same name but for its test of updates, so that a config which adds a
  // feature stays valid once Kubernetes's table has it too.
  void Add(DeclaredFeature feature);
  const DeclaredFeature* Find(absl::string_view name) const;
  std::vector<absl::string_view> Names() const;

  // Adds the parts of a Pod that ForScheduling() reads.
  void AddSchedulingFields(doc::Selection& fields) const;
  std::vector<std::string> ForScheduling(const doc::Value& pod,
                                         const std::optional<Version>& server) const;
  std::vector<std::string> ForUpdate(const doc::Value& old_pod, const doc::Value& new_pod,
                                     const std::optional<Version>& server) const;

 private:
  std::vector<DeclaredFeature> features_;
};

}  // namespace nodefit::matcher
