#include "extender/io/kube/pods.h"

#include <utility>

#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"

namespace nodefit::kube {

std::string PodQuery::Path() const {
  std::string path = ns.empty() ? "/api/v1/pods" : CorePath(ns, "pods");
  if (cached) path = WithQuery(path, "resourceVersion", "0");
  if (!fields.empty()) path = WithQuery(path, "fieldSelector", fields);
  if (!labels.empty()) path = WithQuery(path, "labelSelector", labels);
  return path;
}

absl::Status ListPods(ApiClient& api, const PodQuery& query,
                      const std::function<void(const doc::Value&)>& visit,
                      const std::atomic<bool>* cancelled) {
  return doc::WithContext("cannot list Pods", api.List(query.Path(), visit, cancelled));
}

Call EvictionCall(const std::string& ns, const std::string& name, const std::string& uid,
                  const std::string& resource_version, bool dry_run) {
  using doc::Value;
  Value options = Value::Map().Set(
      "preconditions",
      Value::Map().SetText("uid", uid).SetText("resourceVersion", resource_version));
  if (dry_run) options.Set("dryRun", Value::Strings({"All"}));
  const Value eviction = Value::Map()
                             .SetText("apiVersion", "policy/v1")
                             .SetText("kind", "Eviction")
                             .Set("metadata", Value::Map().SetText("name", name))
                             .Set("deleteOptions", std::move(options));
  const std::string path = CorePath(ns, "pods", name) + "/eviction";
  return {.method = "POST",
          .path = dry_run ? WithQuery(path, "dryRun", "All") : path,
          .body = doc::ToJson(eviction)};
}

}  // namespace nodefit::kube
