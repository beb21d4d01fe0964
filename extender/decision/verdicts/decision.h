#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "extender/decision/needs/pod_needs.h"
#include "extender/decision/verdicts/node_groups.h"
#include "matcher/index/verdicts.h"
#include "matcher/needs/reason.h"

namespace nodefit::decision {

using matcher::Slot;

// Which nodes of one View fit one Pod. A slot may be kNoSlot, for a node that the index does not
// know. Valid until its Decider decides again.
class Decision {
 public:
  // Why a node does not fit. Nodes with equal causes have the same description.
  struct Cause {
    auto operator<=>(const Cause& other) const = default;

    Reason reason;
    int need = -1;         // A position in needs().needs. None for a held Pod or an unknown node.
    uint32_t outcome = 0;  // Its number in that need's verdicts.
  };

  // The verdicts of each of the Pod's needs, in their order.
  using Tables = std::vector<std::shared_ptr<const matcher::VerdictTable>>;

  // Combines the verdicts, and applies the modes of the namespace `ns` and of the pools.
  // Without the Pod's `eligible` nodes, no presumed need is in force.
  Decision(const std::string& ns, PodNeeds needs, Tables tables, const matcher::Bitmap* eligible,
           const NodeGroups& groups, const cluster::View& view);

  const PodNeeds& needs() const { return needs_; }

  // Whether the need at that position rejects the nodes that fail it. A required one does. A
  // presumed one does until it lapses, while some eligible node meets it and all that is stronger.
  // Otherwise it counts as preferred.
  bool IsInForce(size_t need) const;
  // The nodes that meet the need at that position.
  const matcher::Bitmap& meeting(size_t need) const { return tables_[need]->fits(); }

  // Whether the node meets the needs that are in force, whatever the mode.
  bool Fits(Slot slot) const {
    return slot == matcher::kNoSlot ? unknown_fits_ : matcher::Contains(fitting_, slot);
  }
  // Whether the scheduler is told that it may use the node: it fits, or is only audited.
  bool Passes(Slot slot) const {
    return slot == matcher::kNoSlot ? unknown_passes_ : matcher::Contains(passing_, slot);
  }
  const matcher::Bitmap& fitting() const { return fitting_; }
  const matcher::Bitmap& passing() const { return passing_; }
  // Whether every node fits, known or not, so that names need not be looked up.
  bool all_fit() const { return all_fit_; }

  // From 0 to 10, whatever the mode; 0 for a node that does not fit.
  int Score(Slot slot) const;
  // What the scheduler is told of each slot: 0 for a node that is only audited. One more item at
  // the end is for unknown nodes.
  std::vector<uint8_t> EnforcedScores() const;
  // False if all nodes that fit have the same score.
  bool has_scores() const { return has_scores_; }
  bool Enforced(Slot slot) const;
  bool any_enforced() const;

  // REQUIRES: !Fits(slot).
  Cause CauseOf(Slot slot) const;
  // How many of `slots` have each Reason as their cause. REQUIRES: none of them fits.
  std::array<size_t, matcher::kReasonNames.size()> CountReasons(matcher::Bitmap slots) const;
  // A need that the node is known to fail, even if the Pod is held for another reason.
  std::optional<Cause> KnownMismatch(Slot slot) const;
  // Whether the node might fit once more is known, of it or of an image. REQUIRES: !Fits(slot).
  bool IsInDoubt(Slot slot) const {
    return !KnownMismatch(slot) && !NeedsAPerson(CauseOf(slot).reason);
  }
  // The preferred needs that the node is known not to meet.
  std::vector<Cause> UnmetPreferences(Slot slot) const;
  bool IsPresumed(const Cause& cause) const {
    return cause.need >= 0 && needs_.needs[cause.need].strength == matcher::Strength::kPresumed;
  }
  std::string Describe(const Cause& cause) const;
  // The same without how long a presumed need holds. REQUIRES: the cause is a need.
  std::string DescribeFailedNeed(const Cause& cause) const;
  // The same in a few words that name no image, such as "kernel.loadedmodule vfio_pci".
  std::string NameLack(const Cause& cause) const;

  // Why no node at all fits, if that is so whatever the nodes are like.
  std::optional<Reason> hold() const {
    return needs_.hold ? std::optional(needs_.hold->reason) : std::nullopt;
  }
  // Whether the answer is about to change by itself: a look-up, sync or evaluation is running.
  bool provisional() const { return provisional_; }
  // Whether each need had its verdict on every node. If so, it stays valid for as long as its
  // Decider is given the same index and config.
  bool has_all_verdicts() const { return has_all_verdicts_; }
  const NodeGroups& groups() const { return *groups_; }

 private:
  void Require(size_t need);
  void Prefer(size_t need, const matcher::Bitmap& occupied);
  bool RanksNodes(size_t need) const;
  Cause CauseIn(size_t need, Slot slot) const;
  std::string DescribePresumption(size_t need) const;

  PodNeeds needs_;
  Tables tables_;
  const NodeGroups* groups_;
  // Positions among the needs: those in force, the ones of them that have weights, and the others.
  std::vector<size_t> required_;
  std::vector<size_t> weighted_;
  std::vector<size_t> preferred_;
  bool has_scores_ = false;
  bool provisional_ = false;
  bool has_all_verdicts_ = true;
  bool all_fit_ = false;
  bool unknown_fits_ = false;
  bool unknown_passes_ = false;
  bool namespace_enforced_ = false;
  bool unknown_enforced_ = false;
  matcher::Bitmap fitting_;
  matcher::Bitmap passing_;
};

}  // namespace nodefit::decision
