#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "extender/steering/affinity.h"
#include "matcher/doc/value.h"
#include "matcher/index/snapshot.h"

namespace nodefit::workloads {

// Where Kubernetes itself lets a Pod run: by its nodeName, nodeSelector, required node affinity
// and tolerations, and by cordons. A node that these allow is *eligible*. Free room, other Pods and
// volumes are not considered. Thread-safe: immutable.
class Placement {
 public:
  // Allows every node, even a tainted one.
  Placement() = default;

  // `pod` is a Pod or a template, whose Pods get the tolerations that Kubernetes adds. What the
  // scheduler or steering wrote into a stored Pod is left out, since a new Pod would not have it.
  static Placement Of(const doc::Value& pod, bool of_daemon_set);
  // The same for a Pod that is known to be stored, although a file may have left out its uid.
  static Placement OfStored(const doc::Value& pod);
  // Allows only these nodes, whatever their taints. REQUIRES: there is at least one.
  static Placement OnNodes(std::set<std::string> names);

  bool Allows(const matcher::Node& node) const { return FirstObstacle(node).rule == Rule::kNone; }
  // Whether the node's name and labels are right, whatever its taints.
  bool Selects(const matcher::Node& node) const { return FirstObstacle(node).rule >= Rule::kTaint; }
  matcher::Bitmap Eligible(const matcher::Snapshot& index) const;
  // Such as "the Pod's nodeSelector" or "a cordon". Empty for an eligible node.
  std::string WhatRulesOut(const matcher::Node& node) const;

  // Equal for two placements that allow the same nodes for the same reasons.
  std::string Key() const;
  // Roughly how many comparisons one node takes.
  size_t cost() const { return cost_; }

 private:
  // In the order in which they are checked.
  enum class Rule : uint8_t { kNodeName, kSelector, kAffinity, kTaint, kNone };
  struct Obstacle {
    Rule rule;
    size_t taint = 0;  // A position among the node's taints.
  };
  // An empty key or effect stands for all.
  struct Toleration {
    std::string key;
    std::string effect;
    std::string op = "Exists";
    std::string value;
  };

  static Placement Read(const doc::Value& pod, bool of_daemon_set, const std::string& node_name);

  Obstacle FirstObstacle(const matcher::Node& node) const;
  bool Tolerates(const matcher::Feature::Elements& taint) const;

  std::set<std::string> node_names_;  // Empty allows any.
  steering::NodeAffinity affinity_;
  std::vector<Toleration> tolerations_ = {{}};
  size_t cost_ = 1;
};

}  // namespace nodefit::workloads
