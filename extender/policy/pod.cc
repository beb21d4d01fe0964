#include "extender/policy/pod.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace nodefit::policy {
namespace {

void SetIfGiven(std::string& field, const doc::Value& value) {
  if (!value.text().empty()) field = value.text();
}

void AddOnce(std::vector<std::string>& list, const std::string& text) {
  if (!text.empty() && std::find(list.begin(), list.end(), text) == list.end())
    list.push_back(text);
}

}  // namespace

Pod Pod::From(const doc::Value& object, const cluster::View& view) {
  const doc::Value& metadata = object["metadata"];
  const doc::Value& spec = object["spec"];
  Pod pod{.name = metadata["name"].text(),
          .uid = metadata["uid"].text(),
          .node_name = spec["nodeName"].text(),
          .node_critical = spec["priorityClassName"].text() == "system-node-critical"};
  SetIfGiven(pod.ns, metadata["namespace"]);
  SetIfGiven(pod.scheduler_name, spec["schedulerName"]);
  for (const char* list : {"containers", "initContainers"}) {
    for (const doc::Value& each : spec[list].items()) AddOnce(pod.images, each["image"].text());
  }
  for (const doc::Value& secret : spec["imagePullSecrets"].items()) {
    AddOnce(pod.pull_secrets, secret["name"].text());
  }
  for (const doc::Value& annotation : metadata["annotations"].members()) {
    if (absl::StartsWith(annotation.key(), kAnnotationPrefix) &&
        annotation.key() != kRetryAnnotation) {
      pod.annotations[annotation.key()] = annotation.text();
    }
  }
  if (view.config->declared.infer) {
    pod.inferred_features =
        view.config->declared.catalog.ForScheduling(object, view.KubernetesVersion());
  }
  return pod;
}

absl::StatusOr<doc::Value> ReadPodJson(doc::JsonCursor& cursor) {
  static const auto* const options = new doc::JsonOptions{.omit = {"managedFields"}};
  return cursor.ReadValue(*options);
}

doc::Value PodOfWorkload(const doc::Value& workload) {
  const doc::Value& spec = workload["spec"];
  for (const doc::Value* holder : {&workload, &spec["template"], &workload["template"],
                                   &spec["jobTemplate"]["spec"]["template"]}) {
    if (!(*holder)["spec"]["containers"].is_list()) continue;
    doc::Value metadata =
        (*holder)["metadata"].is_map() ? (*holder)["metadata"] : doc::Value::Map();
    metadata.Set("name", workload["metadata"]["name"]);
    metadata.Set("namespace", workload["metadata"]["namespace"]);
    return doc::Value::Map().Set("metadata", std::move(metadata)).Set("spec", (*holder)["spec"]);
  }
  return {};
}

}  // namespace nodefit::policy
