#pragma once

#include <compare>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "extender/decision/verdicts/decision.h"
#include "matcher/eval/explain.h"
#include "matcher/eval/failed_terms.h"

namespace nodefit::reports {

// A detail, and the image whose spec it is from. The image is empty for the Pod's own needs.
template <typename Detail>
using OfImage = std::pair<std::string, Detail>;

// All that can be said of one node for one Pod, without naming the node.
struct NodeFinding {
  struct Set {
    auto operator<=>(const Set& other) const = default;

    std::string name;
    std::string description;
  };

  auto operator<=>(const NodeFinding& other) const = default;

  bool fits = false;
  int score = 0;
  std::string reason;
  std::string kind;
  bool is_presumed = false;  // Whether the need behind `reason` is.
  // The same failures twice: one for each expression, and one for each term.
  std::vector<const OfImage<matcher::Mismatch>*> expressions;
  std::vector<const OfImage<matcher::FailedTerm>*> terms;
  // For a node that fits, the sets that it matches. For another, the described sets that it fails.
  std::vector<const OfImage<Set>*> sets;
  std::vector<std::string> unmet_preferences;
  std::vector<std::string> capabilities;
  std::string why_no_capabilities;  // Only for an unfit node of a Gardener cluster.
};

// Spells a decision out. Alike nodes share one finding, and findings share their details, so the
// memory grows with the variety of a fleet and not with its size. Thread-compatible.
class NodeFindings {
 public:
  // It keeps references to both.
  NodeFindings(const decision::Decision& decision, const cluster::View& view);

  // Equal findings have one address, which is valid while this object lives.
  const NodeFinding& Of(matcher::Slot slot);

 private:
  NodeFinding Examine(matcher::Slot slot);
  void AddOwnFailures(const matcher::Node& node, matcher::Reason reason, NodeFinding& finding);
  void AddSpec(const std::string& image, const matcher::Program& spec, const matcher::Node& node,
               NodeFinding& finding);

  const decision::Decision& decision_;
  const cluster::View& view_;
  std::set<std::string> features_;  // Those that a finding can depend on.
  std::map<std::vector<const matcher::Feature*>, const NodeFinding*> finding_of_features_;
  std::set<NodeFinding> findings_;
  std::set<OfImage<matcher::Mismatch>> expressions_;
  std::set<OfImage<matcher::FailedTerm>> terms_;
  std::set<OfImage<NodeFinding::Set>> sets_;
};

}  // namespace nodefit::reports
