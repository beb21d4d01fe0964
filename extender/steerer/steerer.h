#pragma once

#include <string>

#include "extender/controllers/pending_watch.h"
#include "extender/steerer/context.h"
#include "extender/steerer/explainer.h"
#include "extender/steerer/gatekeeper.h"
#include "extender/steerer/labeller.h"
#include "extender/steerer/retirer.h"

namespace nodefit::steerer {

// All of steering's controllers.
//
// They share nothing but what is stored in the cluster, and each step leaves that in a state from
// which another leader can go on. For a Pod with a new need, the steps are:
//   1. The Gatekeeper has the need saved.
//   2. The Labeller patches the nodes.
//   3. The Labeller marks the need ready.
//   4. The Gatekeeper gives the Pod its affinity and lifts its gate.
class Steerer : public controllers::PendingPodObserver {
 public:
  // The arguments must outlive this object, and the queue must be stopped before it is destroyed.
  Steerer(const controllers::Context& context, controllers::EventRecorder& events,
          policy::SlowLane& slow_lane, Metrics& metrics);

  Published<steering::State>& states() { return store_.states(); }

  void Pending(const policy::Pod& pod, const doc::Value& object,
               const cluster::View& view) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

 private:
  StateStore store_;
  Leadership leadership_;
  const Context context_;
  Conditions conditions_;
  Labeller labeller_;
  Gatekeeper gatekeeper_;
  Explainer explainer_;
  Retirer retirer_;
};

}  // namespace nodefit::steerer
