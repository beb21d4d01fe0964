#pragma once

// What steering puts on Nodes, and how the index holds it. docs/reference/steering.md explains the
// marks.

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/index/snapshot.h"

namespace nodefit::cluster {

// Each is followed by a need's hash. The NodeRestriction admission plugin keeps kubelets from
// setting labels in this domain.
inline constexpr absl::string_view kFitPrefix = "fit.nodefit.node-restriction.kubernetes.io/";
inline constexpr absl::string_view kUnfitPrefix = "unfit.nodefit.node-restriction.kubernetes.io/";
// Two kinds of unfit label stand for no need. Beside Karpenter, each node that has been judged gets
// the first. The second is followed by what stands for a DaemonSet.
inline constexpr absl::string_view kSeenLabel = "unfit.nodefit.node-restriction.kubernetes.io/seen";
inline constexpr absl::string_view kDaemonPrefix =
    "unfit.nodefit.node-restriction.kubernetes.io/daemon-";
// Cluster Autoscaler takes a node with a taint of this prefix for one that is still starting.
inline constexpr absl::string_view kStartupTaint =
    "startup-taint.cluster-autoscaler.kubernetes.io/nodefit";

// The two kinds of that taint: a node came with it, or steering::Settler has put it on a running
// node. The second is also that one's value.
inline constexpr absl::string_view kStarting = "starting";
inline constexpr absl::string_view kSettling = "settling";

// Of an item of a Node's spec.taints. Empty for any other taint.
inline absl::string_view KindOfOwnTaint(const doc::Value& taint) {
  if (taint["key"].text() != kStartupTaint) return "";
  return taint["value"].text() == kSettling ? kSettling : kStarting;
}

inline bool IsSteeringLabel(absl::string_view key) {
  return absl::StartsWith(key, kFitPrefix) || absl::StartsWith(key, kUnfitPrefix);
}

inline constexpr size_t kHashDigits = 20;

// A node on which a healthy Pod depends on the absence of a need's unfit label gets that of a later
// generation, which only newer Pods name.
inline std::string UnfitLabel(absl::string_view hash, int generation = 0) {
  return generation == 0 ? absl::StrCat(kUnfitPrefix, hash)
                         : absl::StrCat(kUnfitPrefix, hash, ".", generation);
}

// What the key of such a label stands for. That is a need's hash if IsHash() says so.
inline absl::string_view HashInLabel(absl::string_view key) {
  key.remove_prefix(key.find('/') + 1);
  return key.substr(0, key.find('.'));
}
inline bool IsHash(absl::string_view text) { return text.size() == kHashDigits; }

// Internal features of nodes.
// The labels above as attributes. They are kept out of k8s.label, so that no verdict depends on
// one.
inline constexpr absl::string_view kSteeringLabelsFeature = "SteeringLabels";
// Attributes created, uid, and taint as KindOfOwnTaint() gives it. Nodes have it only while
// steering is enabled.
inline constexpr absl::string_view kLifecycleFeature = "Lifecycle";

template <typename Visit>
void ForEachSteeringLabel(const matcher::Node& node, Visit visit) {
  const matcher::Feature* labels = node.features.Find(kSteeringLabelsFeature);
  for (size_t i = 0; labels != nullptr && i < labels->attributes().size(); ++i)
    visit(labels->attributes().name(i));
}

inline bool HasSteeringLabel(const matcher::Node& node, absl::string_view key) {
  const matcher::Feature* labels = node.features.Find(kSteeringLabelsFeature);
  return labels != nullptr && labels->attributes().IndexOf(key);
}

inline bool HasStartupTaint(const matcher::Node& node) {
  return node.features.Attribute(kLifecycleFeature, "taint") == kStarting;
}

inline bool IsSettling(const matcher::Node& node) {
  return node.features.Attribute(kLifecycleFeature, "taint") == kSettling;
}

inline absl::string_view UidOf(const matcher::Node& node) {
  return node.features.Attribute(kLifecycleFeature, "uid");
}

// In RFC 3339 and UTC, so that a later time sorts later.
inline absl::string_view CreationTimeOf(const matcher::Node& node) {
  return node.features.Attribute(kLifecycleFeature, "created");
}

}  // namespace nodefit::cluster
