#pragma once

#include <string>

#include "extender/control/leadership.h"
#include "extender/steering/controllers/metrics.h"
#include "extender/steering/model/diagnosis.h"
#include "extender/steering/model/steered_pod.h"

namespace nodefit::steerer {

// Tells a Pod's owner why it waits, in its condition and an Event. Only the leader writes.
// Thread-safe.
class Conditions {
 public:
  Conditions(const controllers::Context& context, const controllers::Leadership& leadership,
             Metrics& metrics);

  void Set(const steering::SteeredPod& pod, const steering::Diagnosis& why);
  void Clear(const steering::SteeredPod& pod);

 private:
  void Write(const std::string& uid, kube::Call call);

  const controllers::Context context_;
  const controllers::Leadership& leadership_;
  Metrics& metrics_;
  controllers::WorkQueue::Lane& lane_;
};

}  // namespace nodefit::steerer
