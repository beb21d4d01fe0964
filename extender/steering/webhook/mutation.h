#pragma once

// Steering's part in the creation of a Pod. No function waits for the network.

#include <cstdint>

#include "extender/admission/guard.h"
#include "extender/steering/model/state.h"

namespace nodefit::steering {

struct Mutation {
  enum class Kind : uint8_t { kUntouched, kSteered, kGated };

  Kind kind = Kind::kUntouched;
  doc::Value patch = doc::Value::List();  // In JSON Patch.
  decision::PodNeeds needs;
};

// Puts the Pod's needs into its affinity or, if they or their labels are not known yet, gates it.
// The API server may ask again after other webhooks, so what an earlier call added is taken out.
// REQUIRES: the review creates a Pod.
Mutation Steer(const admission::Review& review, const cluster::View& view, const State& state,
               images::ImageSource& images, decision::Decider& decider);

// Objects to a Pod that is neither gated nor steered by all its stated needs, as when a webhook has
// added a container after the last call of Steer(). REQUIRES: the review creates a Pod.
admission::Finding CheckSteered(const admission::Review& review, const cluster::View& view,
                                images::ImageSource& images, decision::Decider& decider);

// The patch, if any, that has a DaemonSet's template shun the nodes with its DaemonLabel(). It
// never starts a rollout, and leaves alone a required affinity that somebody else wrote, which a
// GitOps tool would put back. REQUIRES: review.WritesOtherObject().
doc::Value SteerDaemonSet(const admission::Review& review, const cluster::View& view,
                          images::ImageSource& images, decision::Decider& decider);

}  // namespace nodefit::steering
