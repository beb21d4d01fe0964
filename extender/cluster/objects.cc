#include "extender/cluster/objects.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "extender/cluster/allocatable.h"
#include "extender/cluster/steering_marks.h"
#include "extender/cluster/view.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/timestamp.h"
#include "matcher/features/names.h"
#include "matcher/infer/local_images.h"
#include "matcher/infer/node_facts.h"

namespace nodefit::cluster {
namespace {

using doc::Value;

matcher::FeatureDraft AttributesOf(absl::string_view name, const Value& map) {
  matcher::ElementList elements;
  elements.reserve(map.members().size());
  for (const Value& member : map.members()) {
    if (member.is_scalar()) elements.emplace_back(member.key(), member.text());
  }
  return {.name = std::string(name), .attributes = std::move(elements)};
}

matcher::ElementList TakeSteeringLabels(matcher::ElementList& labels) {
  const auto first = std::partition(labels.begin(), labels.end(),
                                    [](const auto& each) { return !IsSteeringLabel(each.first); });
  matcher::ElementList taken(first, labels.end());
  labels.erase(first, labels.end());
  return taken;
}

matcher::FeatureDraft TaintsOf(const Value& spec) {
  matcher::FeatureDraft taints{.name = std::string(kTaintsFeature)};
  const auto add = [&](absl::string_view key, const std::string& value, const std::string& effect) {
    taints.instances.push_back({{"effect", effect}, {"key", std::string(key)}, {"value", value}});
  };
  if (spec["unschedulable"].AsBool().value_or(false)) add(kCordonTaint, "", "NoSchedule");
  for (const Value& taint : spec["taints"].items()) {
    if (taint["effect"].text() != "PreferNoSchedule" && KindOfOwnTaint(taint) != kSettling)
      add(taint["key"].text(), taint["value"].text(), taint["effect"].text());
  }
  return taints;
}

absl::StatusOr<FeatureObject> Identify(const Value& metadata) {
  if (metadata["name"].text().empty()) {
    return absl::InvalidArgumentError("a NodeFeature has no metadata.name");
  }
  FeatureObject object{metadata["namespace"].text(), metadata["name"].text(),
                       metadata["labels"]["nfd.node.kubernetes.io/node-name"].text()};
  for (const Value& owner : metadata["ownerReferences"].items()) {
    if (owner["apiVersion"].text() == "v1" && owner["kind"].text() == "Node" &&
        !owner["uid"].text().empty()) {
      object.owner_node_uids.push_back(owner["uid"].text());
    }
  }
  return object;
}

}  // namespace

ServerVersion ServerVersion::From(const Value& reply) {
  ServerVersion version{.binary = reply["gitVersion"].text()};
  const std::optional<matcher::Version> own = matcher::Version::Parse(version.binary);
  // A server that emulates nothing gives its own minor here. Providers append "+" to minors.
  const std::optional<matcher::Version> emulated = matcher::Version::Parse(
      absl::StrCat(reply["emulationMajor"].text(), ".", reply["emulationMinor"].text()));
  if (own && emulated && emulated->given == 2 && emulated->numbers[1] != own->numbers[1]) {
    version.emulated = absl::StrCat(emulated->numbers[0], ".", emulated->numbers[1]);
  }
  return version;
}

absl::StatusOr<NodeObject> ObjectReader::ReadNode(const Value& object) const {
  NodeObject node{.name = object["metadata"]["name"].text(),
                  .uid = object["metadata"]["uid"].text(),
                  .created = object["metadata"]["creationTimestamp"].text()};
  if (node.name.empty()) return absl::InvalidArgumentError("a Node has no metadata.name");
  const Value& status = object["status"];
  for (const Value& condition : status["conditions"].items()) {
    if (condition["type"].text() != "Ready") continue;
    node.ready = condition["status"].text() == "True";
    if (const auto time = ParseTimestamp(condition["lastHeartbeatTime"].text()))
      node.heartbeat = *time;
  }

  matcher::ElementList declared;
  for (const Value& name : status["declaredFeatures"].items())
    declared.emplace_back(name.text(), "");
  const Value& info = status["nodeInfo"];
  const Value& labels = object["metadata"]["labels"];
  const matcher::Platform platform =
      matcher::Platform::Of(info["operatingSystem"].text(), info["architecture"].text(),
                            labels["node.kubernetes.io/windows-build"].text());
  matcher::FeatureDraft own_labels = AttributesOf(matcher::kNodeLabels, labels);
  if (matcher::ElementList taken = TakeSteeringLabels(*own_labels.attributes); !taken.empty()) {
    node.steering_labels =
        pool_.Intern({.name = std::string(kSteeringLabelsFeature), .attributes = std::move(taken)});
  }
  for (const Value& taint : object["spec"]["taints"].items()) {
    if (const absl::string_view kind = KindOfOwnTaint(taint); !kind.empty())
      node.own_taint = std::string(kind);
  }
  std::vector<matcher::FeaturePtr> features = {
      pool_.Intern(std::move(own_labels)), pool_.Intern(AttributesOf(matcher::kNodeInfo, info)),
      pool_.Intern({.name = std::string(matcher::kPlatformFeature),
                    .attributes = {{{"architecture", platform.architecture},
                                    {"os", platform.os},
                                    {"windowsBuild", platform.WindowsBuild()}}}}),
      pool_.Intern(
          {.name = std::string(matcher::kDeclaredFeatures), .flags = std::move(declared)})};
  const auto add = [&](std::optional<matcher::FeatureDraft> draft) {
    if (draft) features.push_back(pool_.Intern(*std::move(draft)));
  };
  add(matcher::GpuFeatureOf(features[0]->attributes()));
  add(matcher::RuntimeHandlersOf(status));
  add(matcher::ImagesFeatureOf(status["images"]));
  add(AllocatableFeatureOf(status["allocatable"]));
  if (matcher::FeatureDraft taints = TaintsOf(object["spec"]); !taints.instances.empty())
    features.push_back(pool_.Intern(std::move(taints)));
  node.features = matcher::FeatureSet::Merge(std::move(features), pool_);
  return node;
}

absl::StatusOr<NodeObject> ObjectReader::ReadNode(absl::string_view json) const {
  static const auto* const wanted =
      new doc::Selection{"metadata.name|uid|labels|creationTimestamp", "spec.taints|unschedulable",
                         "status.conditions|declaredFeatures|nodeInfo|runtimeHandlers|allocatable",
                         "status.images.names"};
  NODEFIT_ASSIGN_OR_RETURN(const Value object, doc::JsonCursor(json).ReadSelected(*wanted));
  return ReadNode(object);
}

absl::StatusOr<FeatureObject> ObjectReader::ReadNodeFeature(const Value& object) const {
  NODEFIT_ASSIGN_OR_RETURN(FeatureObject result, Identify(object["metadata"]));
  const Value& spec = object["spec"];
  absl::StatusOr<matcher::FeatureSet> features = matcher::ParseFeatures(spec["features"], pool_);
  if (!spec.is_map() && !spec.is_null())
    features = absl::InvalidArgumentError("spec: expected a map");
  result.problem = features.status();
  if (features.ok()) result.features = *std::move(features);
  return result;
}

absl::StatusOr<FeatureObject> ObjectReader::ReadNodeFeature(absl::string_view json) {
  Value metadata;
  matcher::FeatureSet features;
  doc::JsonCursor cursor(json);
  const absl::Status status = cursor.ReadObject([&](absl::string_view key) -> absl::Status {
    if (key == "metadata") {
      NODEFIT_ASSIGN_OR_RETURN(
          metadata, cursor.ReadSelected({"name", "namespace", "labels", "ownerReferences"}));
      return absl::OkStatus();
    }
    if (key != "spec") return cursor.ReadUnchecked().status();
    return cursor.ReadObject([&](absl::string_view part) -> absl::Status {
      if (part != "features") return cursor.ReadUnchecked().status();
      NODEFIT_ASSIGN_OR_RETURN(features, features_.Read(cursor));
      return absl::OkStatus();
    });
  });
  if (!status.ok()) {
    // The metadata may come after the fault.
    NODEFIT_ASSIGN_OR_RETURN(
        const Value object,
        doc::JsonCursor(json).ReadSelected({"metadata.name", "metadata.namespace",
                                            "metadata.labels", "metadata.ownerReferences"}));
    metadata = object["metadata"];
  }
  NODEFIT_ASSIGN_OR_RETURN(FeatureObject result, Identify(metadata));
  result.problem = status;
  if (status.ok()) result.features = std::move(features);
  return result;
}

void LogMalformed(const FeatureObject& object) {
  Log(LogLevel::kWarning, "a NodeFeature is malformed; its node's features count as unpublished",
      {{"object", object.Key()}, {"node", object.node}, {"error", object.problem.message()}});
}

}  // namespace nodefit::cluster
