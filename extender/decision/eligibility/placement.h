#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "extender/decision/eligibility/affinity.h"
#include "extender/decision/eligibility/requests.h"
#include "extender/decision/pods/placement_spec.h"
#include "matcher/index/snapshot.h"

namespace nodefit::decision {

// Where Kubernetes itself lets a Pod run: by its nodeName, nodeSelector, required node affinity,
// requests and tolerations, and by cordons. A node that these allow is *eligible*. Free room, other
// Pods and volumes are not considered. Thread-safe: immutable.
class Placement {
 public:
  // A topology spread constraint with DoNotSchedule. It has no bearing on which nodes are eligible.
  struct Spread {
    std::string key;
    bool honors_affinity;
    bool honors_taints;
  };

  // Allows every node, even a tainted one.
  Placement() = default;
  // It has the tolerations that Kubernetes adds, and leaves out what steering has added.
  explicit Placement(const PlacementSpec& spec);
  // Allows only these nodes, whatever their taints. REQUIRES: there is at least one.
  static Placement OnNodes(std::set<std::string> names);

  bool Allows(const matcher::Node& node) const { return FirstObstacle(node).rule == Rule::kNone; }
  // Whether the node's name and labels are right, whatever its size and its taints.
  bool Selects(const matcher::Node& node) const;
  bool ToleratesAllOf(const matcher::Node& node) const;
  matcher::Bitmap Eligible(const matcher::Snapshot& index) const;
  // Such as "the Pod's nodeSelector" or "a cordon". Empty for an eligible node.
  std::string WhatRulesOut(const matcher::Node& node) const;
  // The key of a taint of the node that the Pod tolerates only if the API server runs the
  // ExtendedResourceToleration plugin, as those of managed clusters do. Empty if there is none.
  std::string TaintLeftToPlugin(const matcher::Node& node) const;

  const std::vector<Spread>& spreads() const { return spreads_; }
  // Roughly how many comparisons one node takes.
  size_t cost() const { return cost_; }

 private:
  // In the order in which they are checked.
  enum class Rule : uint8_t { kNodeName, kSelector, kAffinity, kRequest, kTaint, kNone };
  struct Obstacle {
    Rule rule;
    absl::string_view resource;
    size_t taint = 0;  // A position among the node's taints.
  };
  // An empty key or effect stands for all.
  struct Toleration {
    bool Covers(const matcher::Feature::Elements& taint) const;

    std::string key;
    std::string effect;
    std::string op = "Exists";
    std::string value;
  };

  void ReadTolerations(const PlacementSpec& spec, const doc::Value& fields);
  Obstacle FirstObstacle(const matcher::Node& node) const;
  Obstacle FirstTaint(const matcher::Node& node) const;
  bool ToleratesByItself(const matcher::Feature::Elements& taint) const;
  bool IsLeftToPlugin(const matcher::Feature::Elements& taint) const;

  std::set<std::string> node_names_;  // Empty allows any.
  NodeAffinity affinity_;
  Requests requests_;
  std::vector<Toleration> tolerations_ = {{}};
  bool awaits_admission_ = false;
  std::vector<Spread> spreads_;
  size_t cost_ = 1;
};

}  // namespace nodefit::decision
