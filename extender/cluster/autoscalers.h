#pragma once

// What adds nodes to a cluster, and the platforms whose nodes are not the user's to label.

#include <set>
#include <string>

#include "extender/cluster/optional_store.h"
#include "extender/cluster/view.h"

namespace nodefit::cluster {

inline constexpr const char* kNodePoolsPath = "/apis/karpenter.sh/v1/nodepools";
inline constexpr const char* kKarpenterPoolLabel = "karpenter.sh/nodepool";
inline constexpr const char* kInstanceTypeLabel = "node.kubernetes.io/instance-type";
// Cluster Autoscaler keeps this ConfigMap, even where a provider runs it out of sight.
inline constexpr const char* kAutoscalerStatusNamespace = "kube-system";
inline constexpr const char* kAutoscalerStatusName = "cluster-autoscaler-status";

// Empty if Karpenter has not made the node.
absl::string_view KarpenterPoolOf(const matcher::Node& node);
bool IsFargate(const matcher::Node& node);
// Whether the cluster is one of GKE Autopilot, which refuses labels and affinity of others.
bool IsAutopilot(const matcher::Snapshot& index);

// Whether steering is on, and the platform takes it for the Pods of that scheduler.
inline bool CanSteer(const View& view, absl::string_view scheduler_name = "") {
  return view.config->steering.enabled && scheduler_name != "fargate-scheduler" &&
         !IsAutopilot(*view.index);
}

struct ObjectNames {
  Listing listing = Listing::kDone;
  std::set<std::string> names;
};

// For a collection of which only the existence of its objects matters.
class NameStore : public OptionalStore<ObjectNames> {
 public:
  using OptionalStore::OptionalStore;

 private:
  bool Change(ObjectNames& set, absl::string_view json, bool deleted) override;
};

}  // namespace nodefit::cluster
