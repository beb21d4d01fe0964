#pragma once

#include <string>
#include <utility>

#include "matcher/doc/selection.h"
#include "matcher/doc/value.h"

namespace nodefit::decision {

// What a Pod says about where Kubernetes may put it. Few scheduling calls need to know, and those
// mostly ask about a Pod like the last. So this stays text, which is cheap to take and to compare,
// until a Placement is made of it. By default it allows every node.
struct PlacementSpec {
  // `pod` is a Pod or a template. One without a uid counts as not created yet.
  static PlacementSpec Of(const doc::Value& pod);
  // Adds all that Of() reads.
  static void Select(doc::Selection& fields);

  // For a Pod that is known to have passed admission. Its node is then where it was put, and not
  // where it must go.
  void MarkAdmitted() {
    awaits_admission = false;
    pinned_to.clear();
  }

  bool operator==(const PlacementSpec& other) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const PlacementSpec& spec) {
    return H::combine(std::move(state), spec.json, spec.pinned_to, spec.awaits_admission,
                      spec.one_per_node);
  }

  std::string json;               // A Pod's `spec` with only those fields, and steering's record.
  std::string pinned_to;          // The nodeName that its author gave it.
  bool awaits_admission = false;  // The API server's plugins may still add tolerations.
  bool one_per_node = false;  // It stands for Pods that each have one node, as a DaemonSet's do.
};

}  // namespace nodefit::decision
