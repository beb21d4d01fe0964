#pragma once

#include "extender/control/context.h"
#include "extender/control/leadership.h"
#include "extender/steering/controllers/conditions.h"
#include "extender/steering/controllers/metrics.h"
#include "extender/steering/controllers/state_store.h"
#include "extender/steering/model/config_maps.h"

namespace nodefit::steering {

// What each of steering's controllers works with.
//
// All that a later leader needs is stored in the cluster, and each step leaves that in a state from
// which another can go on. For a Pod with a new need, the steps are:
//   1. The Gatekeeper has the need saved.
//   2. The Labeller patches the nodes.
//   3. The Labeller marks the need ready.
//   4. The Gatekeeper gives the Pod its affinity and lifts its gate.
// A Pod for which the HomeFinder finds a node takes the last step once that node is patched.
struct Context : control::Context {
  Metrics& metrics;
  control::Leadership& leadership;
  StateStore& store;
  Conditions& conditions;
};

inline control::Leadership::Options LeaseOptions(const std::string& ns,
                                                 const config::Config& config, Metrics& metrics) {
  return {"steering_lease",    ns, kLeaseName, config.steering.lease_duration, metrics.leader,
          metrics.lease_writes};
}

}  // namespace nodefit::steering
