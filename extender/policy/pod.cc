#include "extender/policy/pod.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"

namespace nodefit::policy {
namespace {

void SetIfGiven(std::string& field, const doc::Value& value) {
  if (!value.text().empty()) field = value.text();
}

// Adds the `key` of each item of `list` that is not in `seen` yet.
void AddEachOnce(const doc::Value& list, absl::string_view key,
                 absl::flat_hash_set<absl::string_view>& seen, std::vector<std::string>& texts) {
  for (const doc::Value& item : list.items()) {
    const std::string& text = item[key].text();
    if (!text.empty() && seen.insert(text).second) texts.push_back(text);
  }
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
  absl::flat_hash_set<absl::string_view> seen;
  AddEachOnce(spec["containers"], "image", seen, pod.images);
  AddEachOnce(spec["initContainers"], "image", seen, pod.images);
  seen.clear();
  AddEachOnce(spec["imagePullSecrets"], "name", seen, pod.pull_secrets);
  // Every image's cache key holds this list, and the API server does not bound it.
  constexpr size_t kLongestName = 253;
  std::erase_if(pod.pull_secrets,
                [](const std::string& each) { return each.size() > kLongestName; });
  pod.pull_secrets.resize(std::min(pod.pull_secrets.size(), kMaxPullSecrets));
  for (const doc::Value& annotation : metadata["annotations"].members()) {
    if (absl::StartsWith(annotation.key(), kAnnotationPrefix) &&
        annotation.key() != kRetryAnnotation) {
      pod.annotations[annotation.key()] = annotation.text();
    }
  }
  if (view.InfersDeclaredFeatures()) {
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
