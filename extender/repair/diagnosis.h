#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "extender/decision/verdicts/decider.h"
#include "extender/repair/rules.h"
#include "extender/repair/study.h"

namespace nodefit::repair {

// A crash that points at the node.
struct Diagnosis {
  CrashedPodPtr crashed;
  std::string cause;  // What the node lacks. It is the same for the Pod's siblings.
  std::string text;   // One sentence: which container failed, how and where, and then the cause.
  // Set if no need explains it, so that there is nothing to decide.
  std::optional<Outcome> outcome;
  Case crash;
  matcher::Bitmap homes;
  bool has_failing_predecessor = false;  // A Pod of its StatefulSet with a lower ordinal.
};

// Gathers all that the cluster's Pods and nodes say of each crash, at one moment. It keeps
// references to its arguments. Thread-compatible.
class Diagnoser {
 public:
  struct Tools {
    decision::Decider& decider;
    decision::EligibilityCache& eligibility;
    images::ImageSource& images;
  };

  Diagnoser(const cluster::View& view, const Sightings& sightings, const FleetKinds& fleet,
            const Tools& tools, absl::Time now)
      : view_(view),
        sightings_(sightings),
        fleet_(fleet),
        tools_(tools),
        now_(now),
        study_(sightings, fleet, now) {}

  // Nothing if the node is not to blame, or that is not known yet.
  std::optional<Diagnosis> Diagnose(const CrashedPodPtr& crashed);

  // When an answer so far may change although no Pod does.
  absl::Time next_change() const { return std::min(next_change_, study_.next_change()); }

 private:
  // How a run fares on the nodes that meet one need, and on the others.
  struct Siblings {
    absl::Time ready_on_a_home_since = absl::InfiniteFuture();
    std::set<int> statuses_on_homes;  // Of those that keep failing there.
    bool is_healthy_on_an_unfit_node = false;
  };

  std::optional<Diagnosis> ByNeed(const CrashedPodPtr& crashed, size_t position,
                                  const FleetKinds::Member& node);
  std::optional<Diagnosis> WithoutNeed(const CrashedPodPtr& crashed, const Container& container,
                                       const FleetKinds::Member& node);
  const Siblings& SiblingsOf(const lessons::Run& run, const matcher::Need& need,
                             const matcher::Bitmap& meeting);
  bool JudgeHomes(const CrashedPod& crashed, matcher::Slot slot, Diagnosis& diagnosis);
  void JudgeOtherContainers(const CrashedPod& crashed, const Container& failing, Case& crash);
  bool HasFailingPredecessor(const CrashedPod& crashed) const;
  bool HasCome(absl::Time time);

  const cluster::View& view_;
  const Sightings& sightings_;
  const FleetKinds& fleet_;
  const Tools tools_;
  const absl::Time now_;
  Study study_;
  std::map<std::pair<lessons::Run, std::string>, Siblings> siblings_;
  absl::Time next_change_ = absl::InfiniteFuture();
};

}  // namespace nodefit::repair
