#include "extender/scheduler/verbs.h"

namespace nodefit::scheduler {

const doc::Selection& Verbs::PodFields(const cluster::View& view) {
  if (config_of_fields_.lock() != view.config) {
    pod_fields_ = decision::Pod::Fields(*view.config);
    config_of_fields_ = view.config;
  }
  return pod_fields_;
}

decision::Decision Verbs::Decide(const decision::Pod& pod, const cluster::View& view,
                                 decision::Tags tags) {
  decision::Decision decision = decider_.Decide(pod, view, images_, tags);
  metrics_.CountCacheUse(decider_.TakeCacheUse());
  if (pod.has_too_many_pull_secrets) unused_pull_secrets_.Increment();
  return decision;
}

void Verbs::ReleaseBuffers() {
  request_ = NodesRequest();
  slots_ = std::vector<matcher::Slot>();
  passing_ = std::vector<uint32_t>();
  scores_ = std::vector<uint8_t>();
}

}  // namespace nodefit::scheduler
