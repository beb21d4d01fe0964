#include "extender/cli/reports/what_if.h"

#include <optional>
#include <utility>

#include "extender/decision/workloads/assessment.h"

namespace nodefit::reports {
namespace {

constexpr const char* kRestsOnAGuess =
    "it fits only if what the features file could not discover stays as it is; "
    "`nodefit validate-node --features FILE` names that";

// The Pods of one shape in one state of the fleet.
class Homes {
 public:
  Homes(const decision::Decision& decision, const decision::Placement& placement,
        const matcher::Snapshot& index)
      : decision_(decision),
        placement_(placement),
        index_(index),
        all_(decision, placement, index) {}

  // A Pod may stay on its node even if that has been cordoned or tainted since.
  bool HasHome(const Census::Member& member) const {
    return MayStay(member) || (!StaysPut(member) && all_.has_home());
  }

  // A presumed need strands no Pod, but gives way, and the Pod then probably crashes. Returns one
  // that has given way since `before`, or nothing. REQUIRES: HasHome(member).
  std::string LostPresumption(const Census::Member& member,
                              const decision::Decision& before) const {
    if (!decision_.needs().presuming) return "";
    matcher::Slot home = index_.Find(member.node);
    if (!MayStay(member))
      matcher::ForEachSlot(all_.homes(), [&](matcher::Slot slot) { home = slot; });
    for (const decision::Decision::Cause& cause : decision_.UnmetPreferences(home)) {
      if (before.IsInForce(cause.need)) return decision_.Describe(cause);
    }
    return "";
  }

  // REQUIRES, for both: !HasHome(member).
  bool IsInDoubt(const Census::Member& member) const {
    const matcher::Slot own = index_.Find(member.node);
    const bool own_in_doubt =
        own != matcher::kNoSlot && !decision_.Fits(own) && decision_.IsInDoubt(own);
    if (!doubts_) doubts_ = all_.DependsOnUnknowns();
    return own_in_doubt || (!StaysPut(member) && *doubts_);
  }
  std::string WhyNoHome(const Census::Member& member) const {
    if (StaysPut(member)) return decision_.Describe(decision_.CauseOf(index_.Find(member.node)));
    if (!why_no_home_) why_no_home_ = all_.WhyNoHome();
    return *why_no_home_;
  }

  // Whether the Pod goes away with its node.
  bool IsGone(const Census::Member& member) const {
    return StaysPut(member) && index_.Find(member.node) == matcher::kNoSlot;
  }

 private:
  bool MayStay(const Census::Member& member) const {
    const matcher::Slot own = index_.Find(member.node);
    return own != matcher::kNoSlot && decision_.Fits(own) && placement_.Selects(index_.node(own));
  }

  static bool StaysPut(const Census::Member& member) {
    return member.tied_to_node && !member.node.empty();
  }

  const decision::Decision& decision_;
  const decision::Placement& placement_;
  const matcher::Snapshot& index_;
  const workloads::Assessment all_;
  // These look at every node, so each is worked out once for all the Pods.
  mutable std::optional<bool> doubts_;
  mutable std::optional<std::string> why_no_home_;
};

}  // namespace

WhatIfReport AskWhatIf(const Census& census, const ChangedFleet& changed) {
  WhatIfReport report;
  decision::Decider likely_decider;
  decision::Decider certain_decider;
  census.ForEachShape([&](const decision::Pod& pod, const decision::Decision& decision,
                          const decision::Placement& placement,
                          const std::vector<Census::Member>& members) {
    const decision::Decision likely =
        likely_decider.Decide(pod.ns, decision.needs(), changed.likely);
    const decision::Decision certain =
        certain_decider.Decide(pod.ns, decision.needs(), changed.certain);
    const Homes before(decision, placement, *census.view().index);
    const Homes after(likely, placement, *changed.likely.index);
    const Homes for_certain(certain, placement, *changed.certain.index);
    const std::string why_unchecked = WhyUnchecked(decision.needs());
    for (const Census::Member& member : members) {
      const WorkloadName name(pod.ns, member.workload);
      report.workloads.insert(name);
      const auto note = [&](WhatIfFindings& findings, const std::string& reason) {
        findings[name].pods += member.name.empty() ? 0 : 1;
        findings[name].reasons.insert(reason);
      };
      if (after.IsGone(member)) continue;
      if (after.HasHome(member)) {
        if (!why_unchecked.empty()) note(report.unknown, why_unchecked);
        if (const std::string lost = after.LostPresumption(member, decision); !lost.empty())
          note(report.unknown, lost);
        if (!for_certain.HasHome(member)) note(report.unknown, kRestsOnAGuess);
      } else if (before.HasHome(member)) {
        note(report.stranded, after.WhyNoHome(member));
      } else {
        note(before.IsInDoubt(member) ? report.unknown : report.homeless, before.WhyNoHome(member));
      }
    }
  });
  return report;
}

}  // namespace nodefit::reports
