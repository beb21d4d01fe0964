#include "extender/scheduler/outlook.h"

#include <bit>
#include <string>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"

namespace nodefit::scheduler {
namespace {

size_t HashOfFirstReason(const decision::Decision& decision, const matcher::Snapshot& index) {
  for (size_t page = 0; page < index.pages().size(); ++page) {
    const uint64_t rejected = index.pages()[page]->occupied & ~decision.passing()[page];
    if (rejected == 0) continue;
    const matcher::Slot slot = page * matcher::kSlotsPerPage + std::countr_zero(rejected);
    return std::hash<std::string>()(decision.Describe(decision.CauseOf(slot)));
  }
  return 0;
}

size_t HashOfInference(const decision::Pod& pod, const cluster::View& view) {
  if (pod.inferred_features.empty() || !view.InfersDeclaredFeatures()) return 0;
  const std::optional<matcher::Version> version = view.KubernetesVersion();
  std::string rules;
  for (const std::string& name : pod.inferred_features) {
    const matcher::DeclaredFeature* feature = view.config->declared.catalog.Find(name);
    if (feature == nullptr || feature->Retired(version) || (version && *version < feature->since)) {
      continue;
    }
    for (const matcher::PodCondition& each : feature->scheduling) {
      absl::StrAppend(&rules, name, " ", each.path, each.equals ? "=" + *each.equals : "", "\n");
    }
  }
  return std::hash<std::string>()(rules);
}

size_t HashOfRequirements(const decision::PodNeeds& needs) {
  size_t hash = 0;
  for (const decision::PodImage& image : needs.images) {
    for (const matcher::RequirementPtr& each : image.requirements) {
      hash = absl::HashOf(
          hash, each->name.ns, each->name.name, each->infer, each->strength,
          each->compatibilities != nullptr ? each->compatibilities->spec->Digest() : "");
      for (const matcher::Platform& on : each->platforms) {
        hash = absl::HashOf(hash, on.os, on.architecture);
      }
    }
  }
  return hash;
}

}  // namespace

Outlook Outlook::Of(const decision::Pod& pod, const decision::Decision& decision,
                    const cluster::View& view) {
  return {decision.passing(),         decision.hold(),
          decision.provisional(),     HashOfFirstReason(decision, *view.index),
          HashOfInference(pod, view), HashOfRequirements(decision.needs())};
}

}  // namespace nodefit::scheduler
