#include "extender/scheduler/verbs.h"

#include "matcher/base/status_macros.h"

namespace nodefit::scheduler {

const doc::Selection& Verbs::PodFields(const cluster::View& view) {
  if (config_of_fields_.lock() != view.config) {
    pod_fields_ = decision::Pod::Fields(*view.config);
    config_of_fields_ = view.config;
  }
  return pod_fields_;
}

absl::StatusOr<ReplicaMemo::Ruling*> Verbs::RuleOn(absl::string_view body,
                                                   const cluster::View& view, bool being_placed) {
  NODEFIT_RETURN_IF_ERROR(request_.Parse(body, PodFields(view)));
  NODEFIT_ASSIGN_OR_RETURN(ReplicaMemo::Ruling* const ruling,
                           memo_.RuleOn(request_, view, being_placed));
  CountDecision(ruling->pod);
  return ruling;
}

decision::Decision Verbs::Decide(const decision::Pod& pod, const cluster::View& view) {
  decision::Decision decision = decider_.Decide(pod, view, images_);
  CountDecision(pod);
  return decision;
}

void Verbs::CountDecision(const decision::Pod& pod) {
  metrics_.CountCacheUse(decider_.TakeCacheUse());
  if (pod.has_too_many_pull_secrets) unused_pull_secrets_.Increment();
}

void Verbs::ReleaseBuffers() {
  memo_.Release();
  request_ = NodesRequest();
  slots_ = std::vector<matcher::Slot>();
  passing_ = std::vector<uint32_t>();
  scores_ = std::vector<uint8_t>();
}

}  // namespace nodefit::scheduler
