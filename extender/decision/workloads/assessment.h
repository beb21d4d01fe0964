#pragma once

#include <string>

#include "extender/decision/eligibility/placement.h"
#include "extender/decision/verdicts/decision.h"
#include "extender/decision/verdicts/tally.h"

namespace nodefit::workloads {

// Assessment::has_home(), without looking at the nodes after the first home.
bool HasHome(const decision::Decision& decision, const decision::Placement& placement,
             const matcher::Snapshot& index);

// Where a Pod could run, by nodefit's decision and by Kubernetes' own rules together. A node that
// both fits and is eligible is a *home*. It keeps references to its arguments.
class Assessment {
 public:
  Assessment(const decision::Decision& decision, const decision::Placement& placement,
             const matcher::Snapshot& index);

  const matcher::Bitmap& eligible() const { return eligible_; }
  const matcher::Bitmap& homes() const { return homes_; }
  // The eligible nodes that do not fit.
  const matcher::Bitmap& unfit() const { return unfit_; }
  bool has_home() const { return matcher::HasMore(homes_, {}); }

  // Whether the Pod has no home for what it needs. One whose own selector or tolerations allow no
  // node at all is not stuck, as long as some node fits: the scheduler says why that one waits.
  bool IsStuck() const;
  // Whether some eligible node is turned down only because something about it is not known.
  bool DependsOnUnknowns() const;

  // What keeps the Pod off the nodes that fit but are not eligible.
  decision::Tally RuledOut() const;
  // What the eligible nodes lack, and what rules out those that fit. REQUIRES: !has_home().
  std::string WhyNoHome() const;
  // What most of the unfit nodes lack, without the name of any image. REQUIRES: IsStuck().
  std::string CommonestLack() const;

 private:
  const decision::Decision& decision_;
  const decision::Placement& placement_;
  const matcher::Snapshot& index_;
  matcher::Bitmap eligible_;
  matcher::Bitmap homes_;
  matcher::Bitmap unfit_;
};

}  // namespace nodefit::workloads
