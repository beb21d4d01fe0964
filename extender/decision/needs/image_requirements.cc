#include "extender/decision/needs/image_requirements.h"

#include <algorithm>
#include <set>
#include <utility>

namespace nodefit::decision {

void AttachRequirements(std::vector<matcher::RequirementPtr> requirements, PodImage& image) {
  std::set<matcher::Platform> not_inferred_on;
  for (const matcher::RequirementPtr& each : requirements) {
    if (each->infer) continue;
    if (each->platforms.empty()) image.infers = false;
    not_inferred_on.insert(each->platforms.begin(), each->platforms.end());
  }
  image.not_inferred_on.assign(not_inferred_on.begin(), not_inferred_on.end());
  image.requirements = std::move(requirements);
}

bool HasClusterSpec(const PodImage& image) {
  return std::any_of(image.requirements.begin(), image.requirements.end(),
                     [](const matcher::RequirementPtr& each) {
                       return each->name.cluster_wide() && each->compatibilities != nullptr &&
                              each->platforms.empty() &&
                              each->strength == matcher::Strength::kRequired;
                     });
}

}  // namespace nodefit::decision
