#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/io/kube/api_client.h"
#include "extender/steering/model/steered_pod.h"

namespace nodefit::steering {

// What the cluster's workloads have of steering.
struct Usage {
  // Lists every DaemonSet, and every Pod that has not ended.
  static absl::StatusOr<Usage> Read(kube::ApiClient& api,
                                    const std::atomic<bool>* cancelled = nullptr);

  // For each hash, how many Pods and DaemonSets name one of its labels.
  std::map<std::string, size_t> users;
  std::vector<SteeredPod> gated;
  // Bound Pods that still have kFitsCondition, because no leader saw them being bound.
  std::vector<SteeredPod> with_old_condition;
};

}  // namespace nodefit::steering
