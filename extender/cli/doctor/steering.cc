#include "extender/cli/doctor/steering.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cluster/autoscalers.h"
#include "extender/cluster/steering_marks.h"
#include "matcher/base/text.h"

namespace nodefit::doctor {
namespace {

constexpr const char* kAutoscalerCheck = "autoscaler";
constexpr const char* kUnjudged = "a new node may get a Pod before nodefit has judged it";

Finding CannotTell(const char* autoscaler, const absl::Status& failure) {
  return {kAutoscalerCheck, Finding::Level::kUnknown,
          absl::StrCat("cannot look for ", autoscaler, ": ", failure.message()),
          "new nodes that get Pods unjudged would go unnoticed",
          "run this as a cluster administrator"};
}

void CheckKarpenter(kube::ApiClient& api, std::vector<Finding>& findings) {
  size_t count = 0;
  std::vector<std::string> untainted;
  const absl::Status listed = api.List(cluster::kNodePoolsPath, [&](const doc::Value& pool) {
    ++count;
    const auto is_ours = [](const doc::Value& taint) {
      return taint["key"].text() == cluster::kStartupTaint;
    };
    if (std::ranges::none_of(pool["spec"]["template"]["spec"]["startupTaints"].items(), is_ours))
      untainted.push_back(Printable(pool["metadata"]["name"].text()));
  });
  if (!listed.ok() && !absl::IsNotFound(listed)) {
    findings.push_back(CannotTell("Karpenter", listed));
  } else if (!untainted.empty()) {
    findings.push_back(
        {kAutoscalerCheck, Finding::Level::kWarning,
         absl::StrCat("Karpenter's NodePools without nodefit's startup taint: ",
                      absl::StrJoin(untainted, ", ")),
         kUnjudged,
         absl::StrCat(
             "have NFD tolerate ", cluster::kStartupTaint,
             ":NoSchedule, and add it to their startupTaints; that replaces their nodes")});
  } else if (count != 0) {
    findings.push_back({kAutoscalerCheck, Finding::Level::kOk,
                        "each of Karpenter's NodePools has nodefit's startup taint"});
  }
}

void CheckClusterAutoscaler(kube::ApiClient& api, const config::Config::Steering& steering,
                            std::vector<Finding>& findings) {
  const absl::Status found = api.Get(kube::CorePath(cluster::kAutoscalerStatusNamespace,
                                                    "configmaps", cluster::kAutoscalerStatusName))
                                 .status();
  if (steering.cluster_autoscaler.value_or(found.ok())) {
    findings.push_back(
        {kAutoscalerCheck, Finding::Level::kWarning,
         "Cluster Autoscaler manages this cluster, so any pool may grow for any Pod",
         absl::StrCat("in a pool without nodefit's startup taint, ", kUnjudged),
         "give the pools that taint, list them in steering.forecastPools, and then set "
         "steering.clusterAutoscaler: false"});
  } else if (!found.ok() && !absl::IsNotFound(found) && !steering.cluster_autoscaler) {
    findings.push_back(CannotTell("Cluster Autoscaler", found));
  }
}

}  // namespace

std::vector<Finding> CheckSteering(kube::ApiClient& api, const cluster::View& view) {
  constexpr const char* kCheck = "steering";
  const matcher::Snapshot& index = *view.index;
  if (cluster::IsAutopilot(index)) {
    return {{kCheck, Finding::Level::kWarning,
             "this is GKE Autopilot, which refuses steering's labels and affinity",
             "no Pod is steered",
             "choose hardware with a compute class, and check it with `audit`"}};
  }
  std::vector<Finding> findings;
  const size_t on_fargate = matcher::Count(matcher::Where(
      index.Occupied(), [&](matcher::Slot slot) { return cluster::IsFargate(index.node(slot)); }));
  if (on_fargate != 0) {
    findings.push_back({kCheck, Finding::Level::kWarning,
                        absl::StrCat(on_fargate, " node(s) are Fargate's, which takes no affinity"),
                        "the Pods of a Fargate profile are not steered",
                        "keep Pods that have needs out of those profiles"});
  }
  CheckKarpenter(api, findings);
  CheckClusterAutoscaler(api, view.config->steering, findings);
  return findings;
}

}  // namespace nodefit::doctor
