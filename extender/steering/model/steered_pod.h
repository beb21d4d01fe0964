#pragma once

// What steering reads of a Pod, and the calls that write to one.

#include <optional>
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
inline constexpr const char* kLabellingReason = "WaitingForLabels";
inline constexpr const char* kNoFittingNodeReason = "NoFittingNode";
inline constexpr const char* kPresumedReason = "WaitingForBetterNode";

// Whether the config has the Pod steered: it is not exempt, and a rejection could stand.
bool Steers(const config::Config& config, const decision::Pod& pod);

// Whether the Pod has kGate.
bool IsGated(const doc::Value& pod);

struct SteeredPod {
  // `pod` must have been read from `object`.
  static SteeredPod Of(decision::Pod pod, const doc::Value& object);
  // For callers that decide nothing. Of `pod`, only the namespace, name and uid are set.
  static SteeredPod Of(const doc::Value& object);

  decision::Pod pod;
  std::string resource_version;
  NodeAffinity affinity;
  bool gated = false;
  std::vector<std::string> other_gates;
  // The alternatives that steering has added, by its annotation; nothing if it has none.
  std::optional<std::vector<Expressions>> added;
  bool of_daemon_set = false;
  // Whether it may be sent to a node that is yet to come. A DaemonSet's Pod has its node, and one
  // that tolerates the startup taint could be bound there before the node has been judged.
  bool takes_forecasts = false;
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
