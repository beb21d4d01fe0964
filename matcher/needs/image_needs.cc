#include "matcher/needs/image_needs.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace nodefit::matcher {
namespace {

Platform PulledBy(const Platform& node, const std::vector<Platform>& platforms) {
  const auto has = [&](const Platform& each) {
    return std::binary_search(platforms.begin(), platforms.end(), each);
  };
  return !has(node) && has(node.Fallback()) ? node.Fallback() : node;
}

}  // namespace

ImageNeedsPtr ImageNeeds::OfSpec(Spec spec) {
  return std::make_shared<const ImageNeeds>(
      ImageNeeds{.spec = std::make_shared<const Program>(std::move(spec))});
}

void ImageNeeds::SetPlatforms(const std::vector<Platform>& built_for) {
  platforms.clear();
  std::set<Platform> checkable;
  for (const Platform& platform : built_for) {
    if (!platform.known() || platform.IsWasm()) return;
    if (platform.CanBeANode()) checkable.insert(platform);
  }
  platforms.assign(checkable.begin(), checkable.end());
}

bool ImageNeeds::HasTag(absl::string_view tag) const {
  bool found = false;
  ForEachSpec([&](const Program& each) { found |= each.HasTag(tag); });
  return found;
}

bool ImageNeeds::RunsOn(const Platform& node) const {
  return !node.known() || platforms.empty() ||
         std::binary_search(platforms.begin(), platforms.end(), PulledBy(node, platforms));
}

std::string ImageNeeds::DescribePlatforms() const {
  return absl::StrJoin(platforms, " or ", [](std::string* out, const Platform& each) {
    absl::StrAppend(out, each.os, "/", each.architecture);
  });
}

const Program* ImageNeeds::SpecFor(const Platform& node) const {
  const auto own = platform_specs.find(PulledBy(node, platforms));
  return own != platform_specs.end() ? own->second.get() : spec.get();
}

absl::Status ImageNeeds::CheckReadableFor(const Platform& node) const {
  const Platform pulled = PulledBy(node, platforms);
  const auto found = unreadable.find(
      platform_specs.contains(pulled) || unreadable.contains(pulled) ? pulled : Platform());
  return found != unreadable.end() ? found->second : absl::OkStatus();
}

}  // namespace nodefit::matcher
