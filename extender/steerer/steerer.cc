#include "extender/steerer/steerer.h"

#include <utility>

namespace nodefit::steerer {
namespace {

std::string StateNamespace(const controllers::Context& context) {
  const std::string ns = context.views.Latest()->config->steering.ns;
  return ns.empty() ? context.api.connection().default_namespace : ns;
}

}  // namespace

Steerer::Steerer(const controllers::Context& context, controllers::EventRecorder& events,
                 policy::SlowLane& slow_lane, Metrics& metrics)
    : store_(context, StateNamespace(context), metrics),
      leadership_(context, store_.ns(), metrics),
      context_{context, events, slow_lane, metrics, leadership_, store_},
      conditions_(context_),
      labeller_(context_),
      gatekeeper_(context_, conditions_),
      explainer_(context_, conditions_),
      retirer_(context_, conditions_) {}

void Steerer::Pending(const policy::Pod& pod, const doc::Value& object, const cluster::View& view) {
  steering::SteeredPod steered = steering::SteeredPod::Of(pod, object);
  if (steered.gated) return gatekeeper_.Put(std::move(steered));
  gatekeeper_.Forget(pod.uid);
  if (steering::Steers(*view.config, pod)) {
    // The webhook cannot post Events. Asking also warms the caches of the replicas that it did not
    // call.
    images::ImageStore::Reader images(context_.images);
    const policy::PodNeeds needs = policy::NeedsOf(pod, view, images);
    if (leadership_.leads()) context_.events.WarnOfImages(pod, needs);
  }
  const bool may_need_condition =
      (steered.added && steered.unschedulable) || !steered.condition.empty();
  may_need_condition ? explainer_.Put(std::move(steered)) : explainer_.Forget(pod.uid);
}

void Steerer::NoLongerPending(const std::string& uid, const doc::Value& last_seen) {
  gatekeeper_.Forget(uid);
  explainer_.Forget(uid);
  if (last_seen["metadata"]["deletionTimestamp"].is_null())
    conditions_.Clear(steering::SteeredPod::Of(last_seen));
}

}  // namespace nodefit::steerer
