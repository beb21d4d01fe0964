#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "extender/cluster/gpu_claims.h"
#include "extender/cluster/machine_kinds.h"
#include "extender/cluster/profiles.h"
#include "extender/cluster/requirement_room.h"
#include "extender/cluster/stored_lessons.h"
#include "extender/config/config.h"
#include "extender/io/system/clock.h"
#include "matcher/index/snapshot.h"
#include "matcher/needs/checks.h"
#include "matcher/needs/requirement_set.h"

namespace nodefit::cluster {

// Internal features of nodes, beside those in matcher/needs/checks.h.
inline constexpr absl::string_view kGroupFeature = "Group";  // Attributes pool, minor.
// Attributes published, running. Only on a node for which KernelMismatchOf() gives something.
inline constexpr absl::string_view kKernelMismatchFeature = "KernelMismatch";
// An instance, with the attributes key, value and effect, for each taint that keeps Pods away. A
// cordon is among them as kCordonTaint. A node without any lacks the feature.
inline constexpr absl::string_view kTaintsFeature = "Taints";
inline constexpr absl::string_view kCordonTaint = "node.kubernetes.io/unschedulable";

// The pool of a node that has no pool label. No label can have this value.
inline constexpr absl::string_view kNoPool = "_none";

// All that a decision reads, as of one moment. Thread-safe: shared as const.
struct View {
  // The version that decides which declared features are in range; nothing means the newest.
  std::optional<matcher::Version> KubernetesVersion() const {
    return config->declared.kubernetes_version ? config->declared.kubernetes_version
                                               : server_version;
  }

  // Whether a Pod's spec, or an update of it, implies that it needs declared features. Kubernetes
  // requires none while its NodeDeclaredFeatures gate is off, as it is by default before 1.36. A
  // node that declares something shows that the gate was turned on, and until the nodes are listed
  // that cannot be ruled out. Takes constant time.
  bool InfersDeclaredFeatures() const {
    if (!config->declared.infer) return false;
    if (some_node_declares || !synced) return true;
    const std::optional<matcher::Version> version = KubernetesVersion();
    return !version || *version >= matcher::Version{.numbers = {1, 36, 0}};
  }

  bool operator==(const View& other) const = default;

  config::ConfigPtr config;
  const Clock* clock = &Clock::Real();  // By which presumed needs lapse.
  std::shared_ptr<const matcher::Snapshot> index = std::make_shared<matcher::Snapshot>();
  bool synced = false;  // Until then the index is empty.
  // The ImageRequirements and ClusterImageRequirements that are in force.
  std::shared_ptr<const matcher::RequirementSet> requirements =
      std::make_shared<matcher::RequirementSet>();
  std::shared_ptr<const RequirementRoom> requirement_room = std::make_shared<RequirementRoom>();
  // The API server has not given their list yet, so `requirements` is at best a saved one.
  bool lacks_requirements = false;
  // There is no saved list either, so every Pod waits. This implies that the view is not `synced`.
  bool awaits_requirements = false;
  ClusterClaims gpu_claims;
  std::shared_ptr<const Profiles> profiles = std::make_shared<Profiles>();
  std::shared_ptr<const MachineKinds> machines = std::make_shared<MachineKinds>();  // Of `index`.
  std::shared_ptr<const StoredLessons> lessons = std::make_shared<StoredLessons>();
  bool examiner_runs = false;  // One holds its Lease, and the cluster has a place for profiles.
  // Signs of Karpenter and of Cluster Autoscaler. Only a `serve` that steers looks for them.
  bool has_node_pools = false;
  bool has_autoscaler_status = false;
  bool nfd_installed = true;
  bool has_node_features = false;   // There is a NodeFeature, even if it describes no Node.
  bool some_node_declares = false;  // Some Node's status.declaredFeatures is not empty.
  matcher::PlatformSet platforms;   // Those that some node has.
  // The version that the API server behaves as; see ServerVersion::Effective().
  std::optional<matcher::Version> server_version;
  // When pending Pods lost their last scheduling gate, by uid. It has only those that matter.
  using Times = std::map<std::string, absl::Time>;
  std::shared_ptr<const Times> ungated = std::make_shared<Times>();
};

using ViewPtr = std::shared_ptr<const View>;

inline absl::string_view PoolOf(const matcher::Node& node) {
  return node.features.Attribute(kGroupFeature, "pool");
}

// Such as "1.34", or "unknown".
inline absl::string_view KubeletMinorOf(const matcher::Node& node) {
  return node.features.Attribute(kGroupFeature, "minor");
}

// `flag` is "ready", "stale" or "isolated".
inline bool HasTrustFlag(const matcher::Node& node, absl::string_view flag) {
  return node.features.Find(matcher::kTrustFeature)->flags().IndexOf(flag).has_value();
}

// Whether the feature says what kind of machine a node is, and not what it is doing at the moment.
bool IsLastingFeature(absl::string_view name);

// A node whose NodeFeatures describe another kernel than the one it runs, as after a reboot. Its
// NFD features count as unpublished.
struct KernelMismatch {
  // "its NodeFeature describes kernel A, but its kubelet reports B", safe to print.
  std::string Describe() const;

  absl::string_view published;
  absl::string_view running;
};

// The result points into `node`.
std::optional<KernelMismatch> KernelMismatchOf(const matcher::Node& node);

}  // namespace nodefit::cluster
