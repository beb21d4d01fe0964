#pragma once

#include <string>

#include "extender/control/leadership.h"
#include "extender/steering/controllers/metrics.h"
#include "extender/steering/model/diagnosis.h"
#include "extender/steering/model/steered_pod.h"

namespace nodefit::steering {

// Tells a Pod's owner why it waits, in its condition and an Event. Only the leader writes.
// Thread-safe.
class Conditions {
 public:
  Conditions(const control::Context& context, const control::Leadership& leadership,
             Metrics& metrics);

  void Set(const SteeredPod& pod, const Diagnosis& why);
  void Clear(const SteeredPod& pod);

 private:
  void Write(const std::string& uid, kube::Call call);

  const control::Context context_;
  const control::Leadership& leadership_;
  Metrics& metrics_;
  control::WorkQueue::Lane& lane_;
};

}  // namespace nodefit::steering
