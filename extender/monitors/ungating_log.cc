#include "extender/monitors/ungating_log.h"

namespace nodefit::monitors {

void UngatingLog::Pending(const control::PendingPod& pending) {
  const auto& [pod, object, view, is_left_over] = pending;
  if (!object["spec"]["schedulingGates"].items().empty()) {
    gated_.insert(pod.uid);
    return;
  }
  if (gated_.erase(pod.uid) == 0) return;
  if (!view.config->Serves(pod.scheduler_name) && !view.config->steering.enabled) return;
  // Each entry makes a new View, so Pods that it cannot matter to get none.
  images::ImageStore::Reader images(context_.images);
  const decision::PodNeeds needs = decision::NeedsOf(pod, view, images);
  if (!needs.presuming && !needs.hold) return;
  logged_.insert(pod.uid);
  source_.SetUngated(pod.uid, WallTime());
}

void UngatingLog::NoLongerPending(const std::string& uid, const doc::Value& /*last_seen*/) {
  gated_.erase(uid);
  if (logged_.erase(uid) != 0) source_.SetUngated(uid, std::nullopt);
}

}  // namespace nodefit::monitors
