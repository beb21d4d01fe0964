#pragma once

// From a Pod's needs to what steering adds to its affinity.

#include <map>
#include <optional>
#include <set>
#include <string>

#include "extender/policy/pod_needs.h"
#include "extender/steering/affinity.h"
#include "extender/steering/state.h"

namespace nodefit::steering {

inline constexpr const char* kKarpenterPoolLabel = "karpenter.sh/nodepool";
inline constexpr const char* kInstanceTypeLabel = "node.kubernetes.io/instance-type";

// A Pod's needs, divided by how an affinity expresses them.
struct Demand {
  // REQUIRES: the Pod is not held.
  static Demand Of(const policy::PodNeeds& needs, const cluster::View& view, const State& state);

  bool IsReadyIn(const State& state) const;

  // Those that take a label of steering's, by hash.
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
