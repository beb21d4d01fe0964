#include "extender/decision/pods/pod.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "matcher/base/timestamp.h"

namespace nodefit::decision {
namespace {

void SetIfGiven(std::string& field, const doc::Value& value) {
  if (!value.text().empty()) field = value.text();
}

// Adds the text unless it is empty or in `seen`.
void AddOnce(const doc::Value& value, absl::flat_hash_set<absl::string_view>& seen,
             std::vector<std::string>& texts) {
  if (!value.text().empty() && seen.insert(value.text()).second) texts.push_back(value.text());
}

void ReadImages(const doc::Value& spec, Pod& pod) {
  const auto for_each_use = [&spec](auto visit) {
    for (const char* key : {"containers", "initContainers"}) {
      for (const doc::Value& each : spec[key].items())
        visit(each["image"], each["imagePullPolicy"].text() == "Never", /*is_run=*/true);
    }
    for (const doc::Value& volume : spec["volumes"].items()) {
      const doc::Value& image = volume["image"];
      visit(image["reference"], image["pullPolicy"].text() == "Never", /*is_run=*/false);
    }
  };
  absl::flat_hash_set<absl::string_view> seen;
  absl::flat_hash_set<absl::string_view> local;
  for_each_use([&](const doc::Value& name, bool is_local, bool is_run) {
    AddOnce(name, seen, is_run ? pod.images : pod.volume_images);
    if (is_local) AddOnce(name, local, pod.local_images);
  });
  pod.has_too_many_images = seen.size() > Pod::kMaxImages;
  if (pod.has_too_many_images) pod.images = pod.volume_images = pod.local_images = {};
  if (pod.local_images.empty()) return;
  // What one container pulls is there for the others too.
  for_each_use([&](const doc::Value& name, bool is_local, bool /*is_run*/) {
    if (!is_local) std::erase(pod.local_images, name.text());
  });
}

// Every image's cache key holds this list, and the API server does not bound it.
void ReadPullSecrets(const doc::Value& spec, Pod& pod) {
  constexpr size_t kLongestName = 253;
  absl::flat_hash_set<absl::string_view> seen;
  for (const doc::Value& each : spec["imagePullSecrets"].items()) {
    if (each["name"].text().size() <= kLongestName) AddOnce(each["name"], seen, pod.pull_secrets);
  }
  pod.has_too_many_pull_secrets = seen.size() > Pod::kMaxPullSecrets;
  pod.pull_secrets.resize(std::min(seen.size(), Pod::kMaxPullSecrets));
}

// A Pod that the scheduler has not tried yet wants its tags as they are now. After that, a result
// from since its creation will do: asking again at every attempt could keep it waiting for ever.
absl::Time WantsTagsAsOf(const doc::Value& object, std::optional<absl::Time> created) {
  const doc::Value& condition = ScheduledCondition(object);
  if (condition.is_null() || condition["reason"].text() == "SchedulingGated")
    return absl::InfiniteFuture();
  // The timestamp is cut to whole seconds.
  return created.value_or(absl::InfiniteFuture()) + absl::Seconds(1);
}

// Up to some version, the condition of a Pod that was created with a gate never gets a time.
absl::Time UnschedulableSince(const doc::Value& object) {
  const doc::Value& condition = ScheduledCondition(object);
  if (condition["reason"].text() != "Unschedulable") return absl::InfiniteFuture();
  for (const doc::Value* stamp :
       {&condition["lastTransitionTime"], &object["metadata"]["creationTimestamp"]}) {
    if (const auto time = ParseTimestamp(stamp->text())) return *time;
  }
  return absl::InfiniteFuture();
}

}  // namespace

Pod Pod::From(const doc::Value& object, const cluster::View& view) {
  const doc::Value& metadata = object["metadata"];
  const doc::Value& spec = object["spec"];
  const std::optional<absl::Time> created = ParseTimestamp(metadata["creationTimestamp"].text());
  Pod pod{.name = metadata["name"].text(),
          .uid = metadata["uid"].text(),
          .node_name = spec["nodeName"].text(),
          .priority_class = spec["priorityClassName"].text(),
          .wants_tags_as_of = WantsTagsAsOf(object, created),
          .placement = PlacementSpec::Of(object),
          .created = created.value_or(absl::InfinitePast()),
          .unschedulable_since = UnschedulableSince(object)};
  SetIfGiven(pod.ns, metadata["namespace"]);
  SetIfGiven(pod.scheduler_name, spec["schedulerName"]);
  ReadImages(spec, pod);
  ReadPullSecrets(spec, pod);
  pod.facts = matcher::PodFacts::From(spec);
  for (const doc::Value& annotation : metadata["annotations"].members()) {
    if (absl::StartsWith(annotation.key(), kAnnotationPrefix) &&
        annotation.key() != kRetryAnnotation && annotation.key() != kSteeredAnnotation) {
      pod.annotations[annotation.key()] = annotation.text();
    }
  }
  if (view.InfersDeclaredFeatures()) {
    pod.inferred_features =
        view.config->declared.catalog.ForScheduling(object, view.KubernetesVersion());
  }
  return pod;
}

doc::Selection Pod::Fields(const config::Config& config) {
  doc::Selection fields = {
      "metadata.name|namespace|uid|creationTimestamp",
      "spec.nodeName|priorityClassName|schedulerName|runtimeClassName|hostUsers",
      "spec.imagePullSecrets.name",
      "spec.resourceClaims",
      "spec.securityContext.windowsOptions",
      "spec.containers|initContainers.image|imagePullPolicy",
      "spec.containers|initContainers.securityContext.windowsOptions",
      "spec.containers|initContainers.volumeMounts.recursiveReadOnly",
      "status.conditions.type|reason|lastTransitionTime"};
  fields.Add("metadata.annotations", {std::string(kAnnotationPrefix)});
  fields.Add("spec.volumes", {"reference"});
  fields.Add("spec.containers|initContainers.resources", {"nvidia.com", "claims"});
  fields.Add("spec.containers|initContainers.env", {"NVIDIA_", "CUDA_"});
  config.declared.catalog.AddSchedulingFields(fields);
  profile::Command::Select("spec.containers|initContainers", fields);
  PlacementSpec::Select(fields);
  return fields;
}

images::ImageKey ImageKeyOf(matcher::Reference image, const std::string& ns,
                            const std::vector<std::string>& pull_secrets,
                            const config::Config& config) {
  if (pull_secrets.empty() || !config.MayReadPullSecrets(ns)) return {std::move(image)};
  return {std::move(image), ns, pull_secrets};
}

const doc::Value& ScheduledCondition(const doc::Value& pod) {
  static const doc::Value* const none = new doc::Value();
  for (const doc::Value& condition : pod["status"]["conditions"].items()) {
    if (condition["type"].text() == "PodScheduled") return condition;
  }
  return *none;
}

}  // namespace nodefit::decision
