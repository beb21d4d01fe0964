#include "extender/decision/pods/workload.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace nodefit::decision {

const doc::Value& ControllerOf(const doc::Value& object) {
  static const doc::Value* const none = new doc::Value();
  for (const doc::Value& owner : object["metadata"]["ownerReferences"].items()) {
    if (owner["controller"].AsBool().value_or(false)) return owner;
  }
  return *none;
}

bool ReplacesEvictedPods(absl::string_view api_version, absl::string_view kind) {
  return api_version == "apps/v1" ? kind == "ReplicaSet" || kind == "StatefulSet"
                                  : api_version == "v1" && kind == "ReplicationController";
}

bool IsMirrorPod(const doc::Value& pod) {
  return pod["metadata"]["annotations"].Find("kubernetes.io/config.mirror") != nullptr;
}

std::string WorkloadOf(const doc::Value& pod) {
  const doc::Value& metadata = pod["metadata"];
  const doc::Value& owner = ControllerOf(pod);
  if (owner.is_null()) return "Pod/" + metadata["name"].text();
  absl::string_view name = owner["name"].text();
  // A Deployment names its ReplicaSets after itself and this label, which spares reading them.
  const std::string& hash = metadata["labels"]["pod-template-hash"].text();
  if (owner["kind"].text() == "ReplicaSet" && !hash.empty() &&
      absl::ConsumeSuffix(&name, "-" + hash)) {
    return absl::StrCat("Deployment/", name);
  }
  return absl::StrCat(owner["kind"].text(), "/", name);
}

bool HasEnded(const doc::Value& pod) {
  const std::string& phase = pod["status"]["phase"].text();
  return phase == "Succeeded" || phase == "Failed";
}

}  // namespace nodefit::decision
