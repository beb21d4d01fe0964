#pragma once

// Why a steered Pod is pending. The scheduler says only that its node affinity did not match.

#include <optional>
#include <string>

#include "extender/policy/decider.h"
#include "extender/steering/state.h"
#include "extender/steering/steered_pod.h"

namespace nodefit::steering {

struct Diagnosis {
  std::string message;
  std::string causes;  // Unlike the message, this stays the same while nodes come and go.
};

// The needs that the Pod's affinity stands for. That is fixed once the Pod is ungated, so they may
// differ from `current`, which its images have now.
policy::PodNeeds NeedsInAffinity(const SteeredPod& pod, const policy::PodNeeds& current,
                                 const State& state);

// Nothing if some node that the Pod's own terms allow passes, or if they allow none.
std::optional<Diagnosis> Diagnose(const SteeredPod& pod, const policy::Decision& decision,
                                  const cluster::View& view);

}  // namespace nodefit::steering
