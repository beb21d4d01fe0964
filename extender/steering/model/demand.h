#pragma once

// From a Pod's needs to what steering adds to its affinity.

#include <map>
#include <optional>
#include <set>
#include <string>

#include "extender/decision/verdicts/decider.h"
#include "extender/steering/model/state.h"
#include "extender/steering/model/steered_pod.h"

namespace nodefit::steering {

inline constexpr const char* kKarpenterPoolLabel = "karpenter.sh/nodepool";
inline constexpr const char* kInstanceTypeLabel = "node.kubernetes.io/instance-type";

// A Pod's needs, divided by how an affinity expresses them.
struct Demand {
  // A presumed need is among them only if it is in force and has a node to keep the Pod off.
  // REQUIRES: the Pod is not held.
  static Demand Of(const std::string& ns, const decision::PodNeeds& needs,
                   const cluster::View& view, const State& state, decision::Decider& decider);

  bool IsReadyIn(const State& state) const;

  // Those that take a label of steering's, by KeyOf().
  std::map<std::string, matcher::Need> labelled;
  // Where all of its images run, which the kubelet's own labels tell. Nothing means anywhere.
  std::optional<std::set<matcher::Platform>> platforms;
  // Whether some node, or the sample of a forecast pool, may be of another platform.
  bool rules_out_a_platform = false;
};

// Empty for a Pod that can run anywhere. REQUIRES: demand.IsReadyIn(state).
Additions AdditionsFor(const Demand& demand, const State& state, const config::Config& config,
                       bool with_forecasts);

// The most alternatives that AdditionsFor() can give at present.
size_t MostAlternatives(const State& state, const config::Config& config);

}  // namespace nodefit::steering
