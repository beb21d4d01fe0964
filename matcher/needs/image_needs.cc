#include "matcher/needs/image_needs.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace nodefit::matcher {

ImageNeedsPtr ImageNeeds::OfSpec(Spec spec) {
  return std::make_shared<const ImageNeeds>(
      ImageNeeds{.spec = std::make_shared<const Program>(std::move(spec))});
}

void ImageNeeds::SetBuilds(std::vector<Build> all) {
  const auto lifts_check = [](const Build& each) {
    return !each.platform.known() || each.platform.IsWasm();
  };
  if (std::any_of(all.begin(), all.end(), lifts_check)) all.clear();
  std::erase_if(all, [](const Build& each) { return !each.platform.CanBeANode(); });
  std::sort(all.begin(), all.end(),
            [](const Build& a, const Build& b) { return a.platform < b.platform; });
  builds = std::move(all);
  std::set<Platform> distinct;
  lacking_configs = {};
  for (const Build& build : builds) {
    distinct.insert(build.platform.WithoutBuild());
    if (build.lacks_config()) lacking_configs.Add(build.platform);
  }
  platforms.assign(distinct.begin(), distinct.end());
}

Platform ImageNeeds::PulledBy(const Platform& node) const {
  const auto has = [this](const Platform& each) {
    return std::binary_search(platforms.begin(), platforms.end(), each);
  };
  Platform bare = node.WithoutBuild();
  if (!has(bare) && has(bare.Fallback())) bare = bare.Fallback();
  // Of several Windows builds, a node pulls the newest that it can run.
  const Platform* pulled = nullptr;
  for (const Build& build : builds) {
    if (build.platform.WithoutBuild() != bare) continue;
    if (pulled == nullptr || node.RunsWindowsBuildOf(build.platform)) pulled = &build.platform;
  }
  return pulled != nullptr ? *pulled : bare;
}

bool ImageNeeds::HasCudaVariables() const {
  return std::any_of(builds.begin(), builds.end(), [](const Build& build) {
    return build.config != nullptr && !build.config->cuda_variables.empty();
  });
}

bool ImageNeeds::HasTag(absl::string_view tag) const {
  bool found = false;
  ForEachSpec([&](const Program& each) { found |= each.HasTag(tag); });
  return found;
}

bool ImageNeeds::RunsOn(const Platform& node) const {
  return !node.known() || platforms.empty() ||
         std::binary_search(platforms.begin(), platforms.end(), PulledBy(node).WithoutBuild());
}

std::string ImageNeeds::DescribePlatforms() const {
  return absl::StrJoin(platforms, " or ", [](std::string* out, const Platform& each) {
    absl::StrAppend(out, each.os, "/", each.architecture);
  });
}

const Program* ImageNeeds::SpecFor(const Platform& node) const {
  const auto own = platform_specs.find(PulledBy(node));
  return own != platform_specs.end() ? own->second.get() : spec.get();
}

absl::Status ImageNeeds::CheckReadableFor(const Platform& node) const {
  const Platform pulled = PulledBy(node);
  const auto found = unreadable.find(
      platform_specs.contains(pulled) || unreadable.contains(pulled) ? pulled : Platform());
  return found != unreadable.end() ? found->second : absl::OkStatus();
}

}  // namespace nodefit::matcher
