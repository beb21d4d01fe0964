#include "extender/io/kube/config_map.h"

#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"

namespace nodefit::kube {

absl::StatusOr<doc::Value> ConfigMap::Get(absl::Duration timeout) const {
  absl::StatusOr<doc::Value> object = api_.Do(
      {.path = CorePath(ns_, "configmaps", name_), .timeout = timeout, .cancelled = cancelled_});
  if (absl::IsNotFound(object.status())) return doc::Value();
  if (!object.ok()) return Named(object.status());
  return object;
}

absl::Status ConfigMap::Put(const doc::Value& read, doc::Value data) const {
  const bool exists = read.is_map();
  doc::Value object = exists ? read
                             : doc::Value::Map()
                                   .SetText("apiVersion", "v1")
                                   .SetText("kind", "ConfigMap")
                                   .Set("metadata", doc::Value::Map().SetText("name", name_));
  object.Set("data", std::move(data));
  return Named(api_.Do({.method = exists ? "PUT" : "POST",
                        .path = CorePath(ns_, "configmaps", exists ? name_ : ""),
                        .body = doc::ToJson(object),
                        .timeout = absl::Seconds(10),
                        .cancelled = cancelled_})
                   .status());
}

std::string ConfigMap::WatchPath() const {
  return WithQuery(CorePath(ns_, "configmaps"), "fieldSelector", "metadata.name=" + name_);
}

absl::Status ConfigMap::Named(const absl::Status& status) const {
  if (status.ok()) return status;
  return doc::WithContext("ConfigMap " + Printable(ns_ + "/" + name_), status);
}

}  // namespace nodefit::kube
