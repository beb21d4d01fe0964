#pragma once

// Why a steered Pod is pending. The scheduler says only that its node affinity did not match.

#include <optional>
#include <set>
#include <string>

#include "extender/decision/verdicts/decider.h"
#include "extender/steering/model/state.h"
#include "extender/steering/model/steered_pod.h"

namespace nodefit::steering {

struct Diagnosis {
  const char* reason;  // Of the condition and the Event.
  std::string message;
  std::string causes;  // Unlike the message, this stays the same while nodes come and go.
};

// The needs that the Pod's affinity stands for. That is fixed once the Pod is ungated, so they may
// differ from `current`, which its images have now. Those that have lapsed are left out.
decision::PodNeeds NeedsInAffinity(const SteeredPod& pod, const decision::PodNeeds& current,
                                   const State& state, const cluster::View& view);

// The presumed needs in the Pod's affinity that must lapse, because it has waited long enough or
// has no node left that meets them. `decision` is on NeedsInAffinity().
std::vector<const SavedNeed*> DueToLapse(const SteeredPod& pod, const decision::Decision& decision,
                                         const State& state, const cluster::View& view);

// The hashes in the Pod's affinity whose needs are no longer saved, so that nobody keeps their
// labels true.
std::set<std::string> LostHashes(const SteeredPod& pod, const State& state);

// Nothing if no node is eligible, or if one passes and no presumed need keeps the Pod off another.
std::optional<Diagnosis> Diagnose(const SteeredPod& pod, const decision::Decision& decision,
                                  const cluster::View& view);

}  // namespace nodefit::steering
