#pragma once

#include <atomic>
#include <string>

#include "absl/status/statusor.h"
#include "extender/io/kube/api_client.h"
#include "extender/repair/diagnosis.h"

namespace nodefit::repair {

// The calls that repair makes about one Pod. Thread-safe.
class ClusterCalls {
 public:
  ClusterCalls(kube::ApiClient& api, const std::atomic<bool>& cancelled)
      : api_(api), cancelled_(cancelled) {}

  // Reads the Pod's controller and volumes. REQUIRES: crash.has_replacing_controller.
  absl::StatusOr<Inquiry> Inquire(const Diagnosis& diagnosis, const cluster::View& view) const;
  // The Deployment behind a ReplicaSet, if that can be read; else the Pod's own controller.
  Owner WorkloadOf(const CrashedPod& crashed) const;
  // Aborted or NotFound if the Pod has changed in any way since it was seen.
  absl::Status Evict(const CrashedPod& crashed, bool dry_run) const;

 private:
  absl::StatusOr<doc::Value> Get(std::string path) const;
  absl::StatusOr<bool> IsPlacedByNodefit(const decision::Pod& present, const decision::Pod& next,
                                         const config::Config& config) const;
  absl::StatusOr<doc::Value> GetController(const CrashedPod& crashed) const;

  kube::ApiClient& api_;
  const std::atomic<bool>& cancelled_;
};

}  // namespace nodefit::repair
