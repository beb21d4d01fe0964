#include "extender/cli/doctor/permissions.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "extender/cluster/autoscalers.h"
#include "extender/cluster/profiles.h"
#include "extender/cluster/requirement_object.h"
#include "extender/cluster/stored_lessons.h"
#include "extender/repair/ledger.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::doctor {
namespace {

struct Permission {
  std::vector<const char*> verbs;
  const char* resource;
  const char* lost;
  Finding::Level level = Finding::Level::kWarning;
  const char* group = "";
  std::string ns;
  std::string name;
};

std::vector<Permission> PermissionsFor(const config::Config& config, const std::string& own_ns,
                                       const std::string& state_ns, bool state_exists,
                                       bool has_crds) {
  constexpr Finding::Level kFailure = Finding::Level::kFailure;
  constexpr Finding::Level kWarning = Finding::Level::kWarning;
  constexpr const char* kNeverReady = "nodefit never becomes ready";
  constexpr const char* kUnshared = "a pool's isolation is not shared, and ends with a restart";
  const std::string& state = config.rollout.state_name;
  std::vector<Permission> needed = {
      {{"list", "watch"}, "nodes", kNeverReady, kFailure},
      {{"list", "watch"}, "nodefeatures", kNeverReady, kFailure, "nfd.k8s-sigs.io"},
      {{"list", "watch"}, "pods", "images are not prefetched, and drift is not reported"},
      {{"create"}, "events", "failed look-ups, refused preemptions and drift raise no Event"},
      {{"get"},
       "configmaps",
       "no Pod that needs a declared feature is placed",
       kFailure,
       "",
       state_ns,
       state},
      {{"list", "watch"},
       "configmaps",
       "the rollout state is read every 2 s, and a watch shows as unhealthy",
       kWarning,
       "",
       state_ns,
       state},
      {{"update"}, "configmaps", kUnshared, kWarning, "", state_ns, state}};
  if (!state_exists)
    needed.push_back({{"create"}, "configmaps", kUnshared, kWarning, "", state_ns});
  if (has_crds) {
    constexpr const char* kGroup = "nodefit.io";
    constexpr const char* kIgnored = "Pods are placed as if there were no such objects";
    constexpr const char* kNoStatus =
        "such objects get no status, and a restart forgets an invalid one's last valid form";
    needed.push_back(
        {{"list", "watch"}, cluster::kRequirementsResource, kIgnored, kWarning, kGroup});
    needed.push_back(
        {{"list", "watch"}, cluster::kClusterRequirementsResource, kIgnored, kWarning, kGroup});
    needed.push_back({{"get", "list", "watch"},
                      cluster::kProfilesResource,
                      "what the examiner finds is not used",
                      kWarning,
                      kGroup});
    needed.push_back({{"list", "watch"},
                      "leases",
                      "no Pod waits for its image to be read",
                      kWarning,
                      "coordination.k8s.io",
                      config.examiner.ns.empty() ? own_ns : config.examiner.ns,
                      cluster::kExaminerLease});
    needed.push_back({{"patch"}, "imagerequirements/status", kNoStatus, kWarning, kGroup});
    needed.push_back({{"patch"}, "clusterimagerequirements/status", kNoStatus, kWarning, kGroup});
  }
  if (config.infer.enabled && config.infer.cuda != matcher::CudaMode::kOff) {
    for (const char* resource : {"resourceclaims", "resourceclaimtemplates"}) {
      needed.push_back({{"list", "watch"},
                        resource,
                        "a claimed GPU gets no CUDA check",
                        kWarning,
                        "resource.k8s.io"});
    }
  }
  if (config.steering.enabled) {
    constexpr const char* kGated = "steered Pods stay gated";
    constexpr const char* kUnnoticed =
        "an autoscaler may go unnoticed, and then not scale from zero";
    constexpr const char* kLeases = "coordination.k8s.io";
    const std::string& ns = config.steering.ns.empty() ? own_ns : config.steering.ns;
    needed.insert(
        needed.end(),
        {{{"patch"}, "pods", kGated, kFailure},
         {{"get", "patch"}, "nodes", "no node is labelled, or loses its startup taint", kFailure},
         {{"list", "watch", "create", "update", "patch", "delete"},
          "configmaps",
          kGated,
          kFailure,
          "",
          ns},
         {{"create"}, "leases", kGated, kFailure, kLeases, ns},
         {{"get", "update"}, "leases", kGated, kFailure, kLeases, ns, "nodefit-steering"},
         {{"patch"}, "pods/status", "a pending Pod gets no condition that says why"},
         {{"list", "watch"},
          "daemonsets",
          "unused labels are never removed, and DaemonSets stall on unfit nodes",
          kWarning,
          "apps"},
         {{"get"},
          "storageclasses",
          "a Pod with a new need and a new volume waits for all labels",
          kWarning,
          "storage.k8s.io"},
         {{"list", "watch"}, "nodepools", kUnnoticed, kWarning, "karpenter.sh"},
         {{"list", "watch"},
          "configmaps",
          kUnnoticed,
          kWarning,
          "",
          cluster::kAutoscalerStatusNamespace,
          cluster::kAutoscalerStatusName}});
  }
  constexpr const char* kNotRepaired = "a Pod that crashes on an unfit node is not moved";
  if (config.Learns()) {
    needed.push_back({{"list", "watch", "update"},
                      "configmaps",
                      "nothing is learned from a crash",
                      kWarning,
                      "",
                      state_ns,
                      cluster::kLessonsConfigMap});
  }
  if (config.repair.evict) {
    needed.insert(needed.end(), {{{"get", "update"},
                                  "configmaps",
                                  kNotRepaired,
                                  kWarning,
                                  "",
                                  state_ns,
                                  repair::kLedgerConfigMap},
                                 {{"create"}, "pods/eviction", kNotRepaired},
                                 {{"get"}, "replicasets", kNotRepaired, kWarning, "apps"},
                                 {{"get"}, "statefulsets", kNotRepaired, kWarning, "apps"},
                                 {{"get"}, "replicationcontrollers", kNotRepaired},
                                 {{"get"}, "persistentvolumeclaims", kNotRepaired},
                                 {{"get"}, "persistentvolumes", kNotRepaired}});
  }
  if (config.waking.enabled) {
    needed.push_back({{"patch"}, "pods", "a rejected Pod waits up to five minutes for a retry"});
  }
  std::vector<std::string> namespaces = config.lookups.pull_secret_namespaces;
  if (namespaces.empty()) namespaces.emplace_back();
  for (const std::string& ns : namespaces) {
    if (!config.lookups.pull_secrets) break;
    needed.push_back(
        {{"get"}, "secrets", "images that need a pull secret are not checked", kWarning, "", ns});
  }
  return needed;
}

// Reviews are answered, never stored.
absl::StatusOr<bool> IsAllowed(kube::ApiClient& api, const ServiceAccount& account,
                               const Permission& permission, const char* verb) {
  using doc::Value;
  const std::pair<std::string, std::string> parts = absl::StrSplit(permission.resource, '/');
  Value spec = Value::Map().Set("resourceAttributes", Value::Map()
                                                          .SetText("verb", verb)
                                                          .SetText("group", permission.group)
                                                          .SetText("resource", parts.first)
                                                          .SetText("subresource", parts.second)
                                                          .SetText("namespace", permission.ns)
                                                          .SetText("name", permission.name));
  const bool self = account.name.empty();
  if (!self) {
    spec.SetText("user", absl::StrCat("system:serviceaccount:", account.ns, ":", account.name));
    spec.Set("groups", Value::Strings({"system:authenticated", "system:serviceaccounts",
                                       "system:serviceaccounts:" + account.ns}));
  }
  const Value review =
      Value::Map()
          .SetText("apiVersion", "authorization.k8s.io/v1")
          .SetText("kind", self ? "SelfSubjectAccessReview" : "SubjectAccessReview")
          .Set("spec", std::move(spec));
  NODEFIT_ASSIGN_OR_RETURN(const Value reply,
                           api.Do({.method = "POST",
                                   .path = absl::StrCat("/apis/authorization.k8s.io/v1/",
                                                        self ? "self" : "", "subjectaccessreviews"),
                                   .body = doc::ToJson(review)}));
  return reply["status"]["allowed"].AsBool().value_or(false);
}

}  // namespace

std::vector<Finding> CheckPermissions(kube::ApiClient& api, const config::Config& config,
                                      const ServiceAccount& account) {
  const bool self = account.name.empty();
  const std::string who = self ? "the caller" : absl::StrCat(account.ns, "/", account.name);
  const std::string own_ns = self ? api.connection().default_namespace : account.ns;
  const std::string state_ns =
      config.rollout.state_namespace.empty() ? own_ns : config.rollout.state_namespace;
  const bool state_exists =
      api.Get(kube::CorePath(state_ns, "configmaps", config.rollout.state_name)).ok();
  const bool has_crds = api.Get(cluster::kRequirementsApiPath).ok();

  std::vector<Finding> findings;
  for (const Permission& permission :
       PermissionsFor(config, own_ns, state_ns, state_exists, has_crds)) {
    std::vector<absl::string_view> denied;
    for (const char* verb : permission.verbs) {
      const absl::StatusOr<bool> allowed = IsAllowed(api, account, permission, verb);
      if (!allowed.ok()) {
        return {{"permissions", Finding::Level::kUnknown, std::string(allowed.status().message()),
                 "a missing permission would go unnoticed",
                 "run this as a user who may create SubjectAccessReviews"}};
      }
      if (!*allowed) denied.emplace_back(verb);
    }
    if (denied.empty()) continue;
    findings.push_back(
        {"permissions", permission.level,
         absl::StrCat(who, " may not ", absl::StrJoin(denied, " or "), " ", permission.resource,
                      permission.name.empty() ? "" : "/", permission.name,
                      permission.ns.empty() ? "" : " in ", permission.ns),
         permission.lost, "grant it to the account that `serve` runs as"});
  }
  if (!findings.empty()) return findings;
  return {{"permissions", Finding::Level::kOk,
           absl::StrCat(who, " may do all that `serve` does",
                        has_crds ? "" : "; the optional ImageRequirement CRDs are not installed")}};
}

}  // namespace nodefit::doctor
