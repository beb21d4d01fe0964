#include "extender/steering/model/usage.h"

#include <set>
#include <utility>

#include "extender/cluster/steering_marks.h"
#include "extender/io/kube/pods.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"

namespace nodefit::steering {

absl::StatusOr<Usage> Usage::Read(kube::ApiClient& api, const std::atomic<bool>* cancelled) {
  Usage usage;
  const auto count = [&usage](const NodeAffinity& affinity) {
    std::set<std::string> hashes;
    for (const std::string& key : affinity.SteeringLabels())
      hashes.emplace(cluster::HashInLabel(key));
    for (const std::string& hash : hashes) ++usage.users[hash];
  };
  const auto visit_pod = [&](const doc::Value& object) {
    SteeredPod pod = SteeredPod::Of(object);
    count(pod.affinity);
    if (pod.gated) {
      usage.gated.push_back(std::move(pod));
    } else if (!pod.condition.empty() && !object["spec"]["nodeName"].text().empty()) {
      usage.with_old_condition.push_back(std::move(pod));
    }
  };
  const auto visit_daemon_set = [&](const doc::Value& object) {
    count(NodeAffinity::Of(object["spec"]["template"]["spec"]));
  };
  NODEFIT_RETURN_IF_ERROR(kube::ListPods(api, {.fields = kube::kUnfinished}, visit_pod, cancelled));
  NODEFIT_RETURN_IF_ERROR(doc::WithContext(
      "cannot list DaemonSets", api.List("/apis/apps/v1/daemonsets", visit_daemon_set, cancelled)));
  return usage;
}

}  // namespace nodefit::steering
