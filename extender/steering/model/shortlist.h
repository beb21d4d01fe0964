#pragma once

// Which nodes the scheduler would take for a Pod, and like best, by the Pod's own rules.

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/decision/eligibility/affinity.h"
#include "matcher/doc/value.h"
#include "matcher/index/snapshot.h"

namespace nodefit::steering {

// A Pod that is on a node, or about to be.
struct Neighbour {
  static Neighbour Of(const doc::Value& pod);

  std::string uid;
  std::string ns;
  doc::Value labels;
  std::string node;
  bool is_leaving = false;
};

// A term of Pod affinity or anti-affinity, or a spread constraint. The nodes that have the same
// value of the label `topology_key` are a *domain*.
struct NeighbourRule {
  enum class Kind : uint8_t { kNear, kApart, kSpread };

  // Unimplemented if the Pod has one that cannot be met for sure among half-labelled nodes.
  static absl::StatusOr<std::vector<NeighbourRule>> AllOf(const doc::Value& pod);

  bool Selects(const Neighbour& pod) const;
  // As a list of Pods takes it.
  std::string SelectorText() const;

  Kind kind;
  int64_t weight;  // 0 if it is required.
  std::string topology_key;
  decision::Expressions selector;
  std::set<std::string> namespaces;  // Empty stands for all.
};

// The nodes that are left for one Pod. Thread-compatible.
class Shortlist {
 public:
  // `scores` are nodefit's, by slot, and only break ties. `index` must outlive this.
  Shortlist(const matcher::Snapshot& index, matcher::Bitmap fitting, std::vector<int64_t> scores);

  void Require(const decision::NodeAffinity& affinity);
  void Prefer(int64_t weight, const decision::NodeAffinity& affinity);
  // `others` are the Pods that `rule` selects.
  void Apply(const NeighbourRule& rule, const Neighbour& self,
             const std::vector<Neighbour>& others);

  // Those that meet all that is required, and have the highest rank.
  std::vector<matcher::Slot> Best() const;
  // For a spread, the scheduler counts only the Pods on nodes that the affinity admits. So it would
  // count wrong until these nodes have their labels.
  const std::set<matcher::Slot>& witnesses() const { return witnesses_; }

 private:
  void Spread(const NeighbourRule& rule, const std::vector<Neighbour>& others);
  template <typename Predicate>
  void Favour(int64_t weight, Predicate holds);

  const matcher::Snapshot& index_;
  const matcher::Bitmap fitting_;
  matcher::Bitmap allowed_;
  std::vector<int64_t> ranks_;  // By slot.
  std::set<matcher::Slot> witnesses_;
};

}  // namespace nodefit::steering
