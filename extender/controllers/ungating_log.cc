#include "extender/controllers/ungating_log.h"

#include "absl/time/clock.h"

namespace nodefit::controllers {

void UngatingLog::Pending(const policy::Pod& pod, const doc::Value& object,
                          const cluster::View& view) {
  if (!object["spec"]["schedulingGates"].items().empty()) {
    gated_.insert(pod.uid);
    return;
  }
  if (gated_.erase(pod.uid) == 0) return;
  if (!view.config->Serves(pod.scheduler_name) && !view.config->steering.enabled) return;
  // Each entry makes a new View, so Pods that it cannot matter to get none.
  images::ImageStore::Reader images(context_.images);
  const policy::PodNeeds needs = policy::NeedsOf(pod, view, images);
  if (!needs.presuming && !needs.hold) return;
  logged_.insert(pod.uid);
  source_.SetUngated(pod.uid, absl::Now());
}

void UngatingLog::NoLongerPending(const std::string& uid, const doc::Value& /*last_seen*/) {
  gated_.erase(uid);
  if (logged_.erase(uid) != 0) source_.SetUngated(uid, std::nullopt);
}

}  // namespace nodefit::controllers
