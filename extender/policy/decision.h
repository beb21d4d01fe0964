#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "extender/cluster/view.h"
#include "extender/images/image_source.h"
#include "extender/policy/checks.h"
#include "extender/policy/reason.h"
#include "matcher/index/verdicts.h"

namespace nodefit::policy {

using matcher::Slot;

// Which nodes of one View fit one Pod. A slot may be kNoSlot, for a node that the index does not
// know. Valid until its Decider decides again.
class Decision {
 public:
  // Why a node does not fit. Nodes with equal causes have the same description.
  struct Cause {
    auto operator<=>(const Cause& other) const = default;

    Reason reason;
    int requirement = -1;  // None for a held Pod or an unknown node.
    uint32_t outcome = 0;
  };

  struct Image {
    std::string name;  // As the Pod has it.
    images::ImageState state;
    bool checked = true;  // False if its look-up failed and it adds no requirement.
  };

  // Whether the node meets the Pod's requirements, whatever the mode.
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
  // What the scheduler is told: 0 for a node that is only audited.
  int EnforcedScore(Slot slot) const { return Enforced(slot) ? Score(slot) : 0; }
  bool has_scores() const { return !scored_.empty(); }
  bool Enforced(Slot slot) const;
  bool any_enforced() const;

  // REQUIRES: !Fits(slot).
  Cause CauseOf(Slot slot) const;
  // How many of `slots` have each Reason as their cause. REQUIRES: none of them fits.
  std::array<size_t, kReasonNames.size()> CountReasons(matcher::Bitmap slots) const;
  // A requirement that the node is known to fail, even if the Pod is held for another reason.
  std::optional<Cause> KnownMismatch(Slot slot) const;
  std::string Describe(const Cause& cause) const;

  bool exempt() const { return exempt_; }
  // Whether the Pod has a spec, declared-feature or capability requirement.
  bool constrained() const { return constrained_; }
  // Why no node at all fits, if that is so whatever the nodes are like.
  std::optional<Reason> hold() const { return hold_; }
  // Whether the answer is about to change by itself: a look-up, sync or evaluation is running.
  bool provisional() const { return provisional_; }
  const std::vector<images::ImageKey>& pending_lookups() const { return pending_lookups_; }
  const std::vector<Image>& images() const { return images_; }
  const std::vector<std::string>& declared_features() const { return declared_features_; }
  const std::vector<std::string>& tags() const { return tags_; }
  // See GroupCheck().
  const matcher::VerdictTable& groups() const { return *groups_; }

 private:
  friend class Decider;

  struct Requirement {
    std::shared_ptr<const matcher::VerdictTable> table;
    std::string needed_by;
  };

  Cause CauseIn(size_t requirement, Slot slot) const;

  bool exempt_ = false;
  bool constrained_ = false;
  bool provisional_ = false;
  bool all_fit_ = false;
  bool unknown_fits_ = false;
  bool unknown_passes_ = false;
  bool namespace_enforced_ = false;
  bool unknown_enforced_ = false;
  std::optional<Reason> hold_;
  std::string hold_text_;
  std::vector<Requirement> requirements_;
  std::vector<const matcher::VerdictTable*> scored_;
  std::shared_ptr<const matcher::VerdictTable> groups_;
  matcher::Bitmap fitting_;
  matcher::Bitmap passing_;
  std::vector<images::ImageKey> pending_lookups_;
  std::vector<Image> images_;
  std::vector<std::string> declared_features_;
  std::vector<std::string> tags_;
};

}  // namespace nodefit::policy
