#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "matcher/eval/program.h"
#include "matcher/needs/image_config.h"
#include "matcher/needs/platform.h"

namespace nodefit::matcher {

using ProgramPtr = std::shared_ptr<const Program>;

// The form of an image that is built for one platform.
struct Build {
  // Nothing is inferred from the config of another OS than Linux, so it is never asked for.
  bool lacks_config() const { return config == nullptr && platform.os == "linux"; }

  Platform platform;
  std::string variant;
  ImageConfigPtr config;       // Null if it has not been read.
  std::string config_problem;  // Why reading it failed, if it did.
  std::string digest;          // Of its manifest.
};

// What an image asks of a node, and the one place that chooses which part of that applies to which
// platform. A node whose platform is not known() is accepted, and gets the whole image's spec.
// Shared as const.
struct ImageNeeds {
  // For an image of which only a spec is known.
  static std::shared_ptr<const ImageNeeds> OfSpec(Spec spec);

  // Sets `builds` and what follows from them. Nothing is checked if the platform of one is unknown
  // or is WebAssembly, or if no Node could report any of them. REQUIRES: the platforms differ.
  void SetBuilds(std::vector<Build> all);

  bool HasSpec() const { return spec != nullptr || !platform_specs.empty(); }
  bool HasTag(absl::string_view tag) const;
  bool HasCudaVariables() const;

  // Visits the whole image's spec, then each platform's.
  template <typename Visit>
  void ForEachSpec(Visit visit) const {
    if (spec != nullptr) visit(*spec);
    for (const auto& [platform, own] : platform_specs) visit(*own);
  }

  // Whether the image has a build that such a node would pull.
  bool RunsOn(const Platform& node) const;
  // Such as "linux/amd64 or linux/arm64".
  std::string DescribePlatforms() const;
  // The spec of the build that such a node would pull if it has one, else the whole image's, else
  // null.
  const Program* SpecFor(const Platform& node) const;
  // An error if the spec that is meant for such a node could not be read.
  absl::Status CheckReadableFor(const Platform& node) const;

  // Sorted, each once and without a Windows build. Empty if the platform is not checked.
  std::vector<Platform> platforms;
  ProgramPtr spec;
  std::map<Platform, ProgramPtr> platform_specs;
  // The platforms all of whose artifacts are broken, each with the cause. Platform() stands for the
  // whole image.
  std::map<Platform, absl::Status> unreadable;
  std::vector<Build> builds;    // In order of platform. Empty if the platform is not checked.
  PlatformSet lacking_configs;  // The platforms of those builds whose lacks_config() holds.

  std::string digest;  // The one that its name stands for; empty if only a spec is known.

 private:
  // The key in `platform_specs` and `unreadable` for such a node.
  Platform PulledBy(const Platform& node) const;
};

using ImageNeedsPtr = std::shared_ptr<const ImageNeeds>;

}  // namespace nodefit::matcher
