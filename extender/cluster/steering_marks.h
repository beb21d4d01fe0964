#pragma once

// What steering puts on Nodes, and how the index holds it. docs/reference/steering.md explains the
// marks.

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "matcher/index/snapshot.h"

namespace nodefit::cluster {

// Each is followed by a need's hash. The NodeRestriction admission plugin keeps kubelets from
// setting labels in this domain.
inline constexpr absl::string_view kFitPrefix = "fit.nodefit.node-restriction.kubernetes.io/";
inline constexpr absl::string_view kUnfitPrefix = "unfit.nodefit.node-restriction.kubernetes.io/";
// Cluster Autoscaler takes a node with a taint of this prefix for one that is still starting.
inline constexpr absl::string_view kStartupTaint =
    "startup-taint.cluster-autoscaler.kubernetes.io/nodefit";

inline bool IsSteeringLabel(absl::string_view key) {
  return absl::StartsWith(key, kFitPrefix) || absl::StartsWith(key, kUnfitPrefix);
}

// The hash in the key of such a label.
inline absl::string_view HashInLabel(absl::string_view key) {
  return key.substr(key.find('/') + 1);
}

// Internal features of nodes.
// The labels above as attributes. They are kept out of k8s.label, so that no verdict depends on
// one.
inline constexpr absl::string_view kSteeringLabelsFeature = "SteeringLabels";
// Attributes created and uid, and tainted if the node has kStartupTaint. Nodes have it only while
// steering is enabled.
inline constexpr absl::string_view kLifecycleFeature = "Lifecycle";

inline bool HasStartupTaint(const matcher::Node& node) {
  return !node.features.Attribute(kLifecycleFeature, "tainted").empty();
}

inline absl::string_view UidOf(const matcher::Node& node) {
  return node.features.Attribute(kLifecycleFeature, "uid");
}

// In RFC 3339 and UTC, so that a later time sorts later.
inline absl::string_view CreationTimeOf(const matcher::Node& node) {
  return node.features.Attribute(kLifecycleFeature, "created");
}

}  // namespace nodefit::cluster
