#pragma once

// From a Pod's needs to what steering adds to its affinity.

#include <map>
#include <optional>
#include <set>
#include <string>

#include "extender/decision/verdicts/decider.h"
#include "extender/steering/model/growth.h"
#include "extender/steering/model/state.h"
#include "extender/steering/model/steered_pod.h"

namespace nodefit::steering {

// A Pod's needs, divided by how an affinity expresses them.
struct Demand {
  // A need that the Pod does not state, or only presumes, is among them only if it has a node or
  // sample to tell apart. REQUIRES: the Pod is not held.
  static Demand Of(const std::string& ns, const decision::PodNeeds& needs,
                   const cluster::View& view, const State& state, decision::Decider& decider);

  // Whether the Pod will admit nodes for lack of that need's unfit label; see SavedNeed::is_open.
  bool Opens(const matcher::Need& need) const;
  bool IsReady(const std::string& key, const State& state) const;
  bool IsReadyIn(const State& state) const;

  // Those that take a label of steering's, by KeyOf().
  std::map<std::string, matcher::Need> labelled;
  // Where all of its images run, which the kubelet's own labels tell. Nothing means anywhere.
  std::optional<std::set<matcher::Platform>> platforms;
  // Whether some node, present or to come, may be of another platform.
  bool rules_out_a_platform = false;
  Autoscalers autoscalers;
};

// Empty for a Pod that can run anywhere. REQUIRES: demand.IsReadyIn(state).
Additions AdditionsFor(const Demand& demand, const State& state, const config::Config& config,
                       bool with_forecasts);

// The same while the nodes are still being labelled. It admits no node for lack of a label, except
// one that steering has never seen, and prefers those that score like `home`.
// REQUIRES: each of the needs is saved.
Additions EarlyAdditionsFor(const Demand& demand, const State& state, const config::Config& config,
                            const matcher::Node& home);
// The labels that this asks a node to have. REQUIRES: the same.
std::set<std::string> FitLabelsOf(const Demand& demand, const State& state);

// A DaemonSet's Pod has its node, so it gets no affinity: it stays gated until this holds.
// REQUIRES: pod.of_daemon_set().
bool MayRunOnItsNode(const SteeredPod& pod, const decision::Decision& decision,
                     const cluster::View& view);

}  // namespace nodefit::steering
