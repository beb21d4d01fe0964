#pragma once

// What steering reads of a Pod, and the calls that write to one.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "extender/decision/eligibility/affinity.h"
#include "extender/decision/pods/pod.h"
#include "extender/io/kube/api_client.h"

namespace nodefit::steering {

using decision::Additions;
using decision::Expression;
using decision::Expressions;
using decision::NodeAffinity;

inline constexpr const char* kGate = "nodefit.io/steering";
// It is False, with nodefit's reason, while a Pod waits long or fits no node. Otherwise it is
// absent.
inline constexpr const char* kFitsCondition = "nodefit.io/Fits";
inline constexpr const char* kHeldReason = "Held";
inline constexpr const char* kLookingUpReason = "WaitingForImage";
inline constexpr const char* kLabellingReason = "WaitingForLabels";
inline constexpr const char* kNeedLostReason = "NeedLost";
inline constexpr const char* kNoFittingNodeReason = "NoFittingNode";
inline constexpr const char* kPresumedReason = "WaitingForBetterNode";

// Whether the Pod is steered: it is not exempt, and a rejection could stand.
bool Steers(const cluster::View& view, const decision::Pod& pod);
bool SteersSomePods(const cluster::View& view);

// The label of the nodes that a DaemonSet leaves out, if its template says so.
std::string DaemonLabel(const std::string& ns, const std::string& name);
// What stands for all of a DaemonSet's Pods.
decision::Pod PodOfDaemonSet(const doc::Value& object, const cluster::View& view);

// The numbers of the node's ports that a Pod with that spec takes.
std::set<std::string> HostPortsOf(const doc::Value& spec);

// Whether the Pod has kGate.
bool IsGated(const doc::Value& pod);

struct SteeredPod {
  // `pod` must have been read from `object`.
  static SteeredPod Of(decision::Pod pod, const doc::Value& object);
  // For callers that decide nothing. Of `pod`, only the namespace, name and uid are set.
  static SteeredPod Of(const doc::Value& object);

  bool of_daemon_set() const { return !daemon_node.empty(); }

  decision::Pod pod;
  std::string resource_version;
  NodeAffinity affinity;
  bool gated = false;
  std::vector<std::string> other_gates;
  // The alternatives that steering has added, by its annotation; nothing if it has none.
  std::optional<std::vector<Expressions>> added;
  // Of a DaemonSet's Pod: that one's name, and the node that the Pod is for.
  std::string daemon_set;
  std::string daemon_node;
  bool has_replacing_controller = false;
  // A Pod that tolerates the startup taint could be bound in a forecast pool before its node has
  // been judged.
  bool takes_forecasts = false;
  // False if it cannot be told where and when the scheduler would place it.
  bool may_go_early = false;
  // The JSON of a gated Pod that minds other Pods, volumes or ports, or prefers some nodes.
  std::string with_own_rules;
  bool is_placed_by_kueue = false;
  bool unschedulable = false;
  std::string condition;  // The message of kFitsCondition, or empty.
};

// The value of decision::kSteeredAnnotation.
std::string AnnotationFor(const Additions& additions);
// For `spec.schedulingGates`.
doc::Value GatesToValue(const std::vector<std::string>& names);

// These two fail with Aborted if the Pod has changed since it was read.
kube::Call UngateCall(const SteeredPod& pod, const Additions& additions);
kube::Call SetConditionCall(const SteeredPod& pod, const char* reason, const std::string& message,
                            absl::Time now);
kube::Call ClearConditionCall(const SteeredPod& pod);

}  // namespace nodefit::steering
