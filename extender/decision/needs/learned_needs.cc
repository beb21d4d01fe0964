#include "extender/decision/needs/learned_needs.h"

#include <algorithm>

namespace nodefit::decision {

void AddLearnedNeeds(const Pod& pod, const PodImage& image, const lessons::LessonSet& lessons,
                     std::vector<matcher::Need>& needs) {
  if (!lessons.HasStandingIn(pod.ns)) return;
  const matcher::ImageNeedsPtr& known = image.state.needs;
  std::vector<const lessons::LessonSet::Standing*> of_image;
  for (const lessons::LessonSet::Standing& each : lessons.Find(pod.ns, image.name)) {
    if (known == nullptr || each.run.digest.empty()) of_image.push_back(&each);
  }
  // A runtime reports either the digest that it pulled, or that of its own platform's manifest.
  const auto add_digest = [&](const std::string& digest) {
    for (const auto& each : lessons.Find(pod.ns, digest)) of_image.push_back(&each);
  };
  if (known != nullptr) {
    add_digest(known->digest);
    for (const matcher::Build& build : known->builds) {
      if (build.digest != known->digest) add_digest(build.digest);
    }
  }
  if (of_image.empty()) return;

  const size_t first = needs.size();
  for (const matcher::ContainerFacts& container : pod.facts.containers) {
    if (container.image != image.name) continue;
    const std::string command = lessons::Run::HashOf(container.run);
    for (const lessons::LessonSet::Standing* each : of_image) {
      const auto is_the_same = [each](const matcher::Need& need) {
        return need.check == each->check;
      };
      if (each->run.command != command ||
          std::any_of(needs.begin() + static_cast<std::ptrdiff_t>(first), needs.end(), is_the_same))
        continue;
      needs.push_back({.check = each->check,
                       .origin = matcher::Origin::kLearned,
                       .image = image.name,
                       .strength = matcher::Strength::kPresumed,
                       .evidence = each->evidence});
    }
  }
}

}  // namespace nodefit::decision
