#include "matcher/declared/catalog.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matcher/base/text.h"
#include "matcher/declared/updates.h"

namespace nodefit::matcher {
namespace {

Version Minor(int64_t minor) { return {.numbers = {1, minor, 0}}; }

PodCondition MldsaCertificate() {
  return {.path = "volumes[].projected.sources[].podCertificate.keyType",
          .one_of = {"MLDSA44", "MLDSA65", "MLDSA87"}};
}

bool AddsMldsaCertificate(const doc::Value& old_pod, const doc::Value& new_pod) {
  const PodCondition condition = MldsaCertificate();
  return condition.Holds(new_pod["spec"]) && !condition.Holds(old_pod["spec"]);
}

// One row a feature.
std::vector<DeclaredFeature> KubernetesFeatures() {
  return {
      {"RestartAllContainersOnContainerExits",
       Minor(35),
       {{"containers|initContainers[].restartPolicyRules[].action", "RestartAllContainers"}}},
      {"UserNamespacesHostNetworkSupport",
       Minor(36),
       {{"hostNetwork", "true"}, {"hostUsers", "false"}}},
      {"VolumeBindMountOptions",
       Minor(37),
       {{"containers|initContainers|ephemeralContainers[].volumeMounts[].bindMountOptions"}}},
      {"PodCertificateMLDSA", Minor(38), {MldsaCertificate()}, AddsMldsaCertificate},
      {"InPlacePodLevelResourcesVerticalScaling", Minor(35), {}, ResizesPodLevelResources},
      {"InPlacePodVerticalScalingInitContainers", Minor(36), {}, ResizesInitContainer},
      {"InPlacePodVerticalScalingMemoryBackedVolumes", Minor(37), {}, ResizesMemoryVolume},
      {"GuaranteedQoSPodCPUResize", Minor(35), {}, ResizesGuaranteedCpu, Minor(36)},
      {"ExtendWebSocketsToKubelet", Minor(36)},
      {"DRANodeAllocatableResources", Minor(37)},
      {"DRAOptionalNodeOperations", Minor(37)},
  };
}

bool Satisfies(const doc::Value& value, const PodCondition& condition) {
  const auto& [path, equals, one_of] = condition;
  if (!one_of.empty()) return std::count(one_of.begin(), one_of.end(), value.text()) != 0;
  if (const std::optional<bool> flag = value.AsBool()) {
    return equals ? *equals == (*flag ? "true" : "false") : *flag;
  }
  if (equals) return value.is_scalar() && value.text() == *equals;
  return !value.text().empty() || !value.items().empty() || !value.members().empty();
}

bool SomeValueAt(const doc::Value& value, absl::string_view path, const PodCondition& condition) {
  if (path.empty()) return Satisfies(value, condition);
  std::pair<absl::string_view, absl::string_view> step =
      absl::StrSplit(path, absl::MaxSplits('.', 1));
  const bool each_item = absl::ConsumeSuffix(&step.first, "[]");
  const auto holds = [&](const doc::Value& next) {
    return SomeValueAt(next, step.second, condition);
  };
  for (const absl::string_view key : absl::StrSplit(step.first, '|')) {
    const doc::Value& member = value[key];
    if (member.is_null()) continue;
    // No list has keys or equals a text, so a forgotten [] can only mean the same.
    const bool implied = member.is_list() && (!step.second.empty() || condition.equals);
    if (each_item || implied ? std::any_of(member.items().begin(), member.items().end(), holds)
                             : holds(member)) {
      return true;
    }
  }
  return false;
}

bool IsIdentifier(absl::string_view text) {
  return !text.empty() && absl::ascii_isalpha(text[0]) &&
         std::all_of(text.begin(), text.end(), absl::ascii_isalnum);
}

bool InRange(const DeclaredFeature& feature, const std::optional<Version>& server) {
  return (!server || *server >= feature.since) && !feature.Retired(server);
}

}  // namespace

absl::Status PodCondition::ValidatePath(absl::string_view path) {
  for (absl::string_view step : absl::StrSplit(path, '.')) {
    absl::ConsumeSuffix(&step, "[]");
    for (const absl::string_view key : absl::StrSplit(step, '|')) {
      if (IsIdentifier(key) && key != "spec") continue;
      return absl::InvalidArgumentError(
          absl::StrCat(Quoted(path), " is not a path below the Pod's spec, such as ",
                       "containers[].ports[].protocol"));
    }
  }
  return absl::OkStatus();
}

bool PodCondition::Holds(const doc::Value& spec) const { return SomeValueAt(spec, path, *this); }

bool DeclaredFeature::Retired(const std::optional<Version>& server) const {
  if (dropped_in && (!server || *server >= *dropped_in)) return true;
  return max_version && server && *server > *max_version;
}

bool DeclaredFeature::NeededBy(const doc::Value& pod) const {
  return !scheduling.empty() &&
         std::all_of(scheduling.begin(), scheduling.end(),
                     [&pod](const PodCondition& each) { return each.Holds(pod["spec"]); });
}

bool IsDeclaredFeatureName(absl::string_view name) {
  const std::vector<absl::string_view> parts = absl::StrSplit(name, '/');
  return name.size() <= 253 && std::all_of(parts.begin(), parts.end(), IsIdentifier) &&
         absl::ascii_isupper(name[0]);
}

DeclaredCatalog::DeclaredCatalog() {
  for (DeclaredFeature& feature : KubernetesFeatures()) Add(std::move(feature));
}

void DeclaredCatalog::Add(DeclaredFeature feature) {
  const auto place =
      std::partition_point(features_.begin(), features_.end(),
                           [&](const DeclaredFeature& each) { return each.name < feature.name; });
  if (place == features_.end() || place->name != feature.name) {
    features_.insert(place, std::move(feature));
    return;
  }
  feature.update = place->update;
  *place = std::move(feature);
}

const DeclaredFeature* DeclaredCatalog::Find(absl::string_view name) const {
  for (const DeclaredFeature& feature : features_) {
    if (feature.name == name) return &feature;
  }
  return nullptr;
}

std::vector<absl::string_view> DeclaredCatalog::Names() const {
  std::vector<absl::string_view> names;
  names.reserve(features_.size());
  for (const DeclaredFeature& feature : features_) names.emplace_back(feature.name);
  return names;
}

void DeclaredCatalog::AddSchedulingFields(doc::Selection& fields) const {
  for (const DeclaredFeature& feature : features_) {
    for (const PodCondition& condition : feature.scheduling) {
      fields.Add("spec." + condition.path, condition.one_of);
    }
  }
}

std::vector<std::string> DeclaredCatalog::ForScheduling(
    const doc::Value& pod, const std::optional<Version>& server) const {
  std::vector<std::string> names;
  for (const DeclaredFeature& feature : features_) {
    if (InRange(feature, server) && feature.NeededBy(pod)) {
      names.push_back(feature.name);
    }
  }
  return names;
}

std::vector<std::string> DeclaredCatalog::ForUpdate(const doc::Value& old_pod,
                                                    const doc::Value& new_pod,
                                                    const std::optional<Version>& server) const {
  std::vector<std::string> names;
  for (const DeclaredFeature& feature : features_) {
    if (!InRange(feature, server)) continue;
    if ((feature.update != nullptr && feature.update(old_pod, new_pod)) ||
        (feature.custom && feature.NeededBy(new_pod) && !feature.NeededBy(old_pod))) {
      names.push_back(feature.name);
    }
  }
  return names;
}

}  // namespace nodefit::matcher
