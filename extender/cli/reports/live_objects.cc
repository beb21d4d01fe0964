#include "extender/cli/reports/live_objects.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "extender/decision/pods/workload.h"
#include "extender/io/http_client/url.h"
#include "extender/io/kube/discovery.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::reports {
namespace {

const std::vector<kube::Resource>& BuiltInWorkloads() {
  static const auto* const resources =
      new std::vector<kube::Resource>{{"apps/v1", "Deployment", "deployments", true},
                                      {"apps/v1", "StatefulSet", "statefulsets", true},
                                      {"apps/v1", "DaemonSet", "daemonsets", true},
                                      {"batch/v1", "CronJob", "cronjobs", true},
                                      {"batch/v1", "Job", "jobs", true}};
  return *resources;
}

absl::Status ListResource(kube::ApiClient& api, const kube::Resource& resource,
                          const std::string& ns, const ObjectVisitor& visit) {
  return doc::WithContext(
      "cannot list " + Printable(resource.plural),
      api.List(resource.Collection(ns), [&](doc::Value item) {
        if (!item.is_map()) return;
        visit(item.SetText("kind", resource.kind).SetText("apiVersion", resource.api_version));
      }));
}

bool IsFinishedJob(const doc::Value& object) {
  const std::vector<doc::Value>& conditions = object["status"]["conditions"].items();
  return std::any_of(conditions.begin(), conditions.end(), [](const doc::Value& each) {
    const std::string& type = each["type"].text();
    return (type == "Complete" || type == "Failed") && each["status"].text() == "True";
  });
}

using TypeAndName = std::pair<std::string, std::string>;

// An empty name stands for all objects of the type.
absl::StatusOr<std::vector<TypeAndName>> ReadResourceWords(const std::vector<std::string>& words) {
  const bool has_slashes = absl::StrContains(words[0], '/');
  std::vector<TypeAndName> wanted;
  for (const std::string& word : words) {
    const TypeAndName parts = absl::StrSplit(word, absl::MaxSplits('/', 1));
    if (absl::StrContains(word, '/') != has_slashes || parts.first.empty() ||
        (has_slashes && (parts.second.empty() || absl::StrContains(parts.second, '/')))) {
      return absl::InvalidArgumentError(absl::StrCat("expected TYPE/NAME or TYPE [NAME], found ",
                                                     Quoted(word), "; a file goes after -f"));
    }
    if (has_slashes) wanted.push_back(parts);
  }
  if (has_slashes) return wanted;
  for (const std::string& type : SplitList(words[0])) {
    if (words.size() == 1) wanted.emplace_back(type, "");
    for (size_t i = 1; i < words.size(); ++i) wanted.emplace_back(type, words[i]);
  }
  return wanted;
}

}  // namespace

absl::Status ForEachNamedObject(kube::ApiClient& api, const std::string& ns,
                                const std::vector<std::string>& words, const ObjectVisitor& visit,
                                const std::function<void(const absl::Status&)>& failed) {
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<TypeAndName> wanted, ReadResourceWords(words));
  kube::Discovery discovery(api);
  for (const auto& [type, name] : wanted) {
    NODEFIT_ASSIGN_OR_RETURN(const kube::Resource resource, discovery.Named(type));
    if (name.empty()) {
      if (const absl::Status listed = ListResource(api, resource, ns, visit); !listed.ok())
        failed(listed);
      continue;
    }
    if (ns.empty() && resource.namespaced)
      return absl::InvalidArgumentError("a name needs one namespace; give -n in place of -A");
    const absl::StatusOr<doc::Value> object =
        api.Get(absl::StrCat(resource.Collection(ns), "/", net::Escape(name)));
    object.ok() ? visit(*object) : failed(object.status());
  }
  return absl::OkStatus();
}

absl::Status ForEachBuiltInWorkload(kube::ApiClient& api, const std::string& ns,
                                    const ObjectVisitor& visit) {
  for (const kube::Resource& resource : BuiltInWorkloads()) {
    NODEFIT_RETURN_IF_ERROR(ListResource(api, resource, ns, [&](const doc::Value& object) {
      if (decision::ControllerOf(object)["kind"].text() != "CronJob" && !IsFinishedJob(object))
        visit(object);
    }));
  }
  return absl::OkStatus();
}

bool BelongsToBuiltInWorkload(const doc::Value& pod) {
  const std::string workload = decision::WorkloadOf(pod);
  const std::string& api_version = decision::ControllerOf(pod)["apiVersion"].text();
  return std::any_of(BuiltInWorkloads().begin(), BuiltInWorkloads().end(), [&](const auto& each) {
    return each.api_version == api_version && absl::StartsWith(workload, each.kind + "/");
  });
}

}  // namespace nodefit::reports
