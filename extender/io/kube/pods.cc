#include "extender/io/kube/pods.h"

#include "matcher/doc/documents.h"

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

}  // namespace nodefit::kube
