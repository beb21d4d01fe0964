#pragma once

// ImageRequirement and ClusterImageRequirement objects, both called requirements here: a spec that
// is stated in the cluster, for the images that match some patterns.

#include <compare>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/needs/image_needs.h"
#include "matcher/needs/need.h"
#include "matcher/needs/platform.h"
#include "matcher/spec/parse.h"

namespace nodefit::matcher {

inline constexpr absl::string_view kRequirementApiVersion = "nodefit.io/v1alpha1";
inline constexpr absl::string_view kRequirementKind = "ImageRequirement";
inline constexpr absl::string_view kClusterRequirementKind = "ClusterImageRequirement";

struct RequirementName {
  // An ImageRequirement that names no namespace is in "default".
  static RequirementName Of(const doc::Value& object);

  bool cluster_wide() const { return ns.empty(); }
  // "ImageRequirement shop/mongo" or "ClusterImageRequirement mongo", safe to print.
  std::string ToString() const;

  auto operator<=>(const RequirementName& other) const = default;

  std::string ns;  // Empty for a ClusterImageRequirement.
  std::string name;
};

// A valid requirement. Shared as const.
struct Requirement {
  static constexpr size_t kMaxImages = 256;
  static constexpr size_t kMaxPatternLength = 512;

  // A node whose platform is not known() may be one of `platforms`, so it is spoken of.
  bool SpeaksOf(const Platform& node) const;
  // What a Pod with these tags needs for running `image`. REQUIRES: compatibilities is not null.
  Need NeedFor(const std::string& image, const std::vector<std::string>& tags) const;

  RequirementName name;
  std::vector<std::string> images;  // Patterns; see image_pattern.h.
  std::vector<Platform> platforms;  // Sorted. Empty means all.
  bool infer = true;
  Strength strength = Strength::kRequired;  // Or kPresumed.
  ImageNeedsPtr compatibilities;            // Has only a `spec`. Null if the object has no sets.
  // An estimate of the bytes that it takes in memory, which is the same on every machine.
  size_t footprint = 0;
};

using RequirementPtr = std::shared_ptr<const Requirement>;

struct RequirementReading {
  // Null if there is none.
  const Finding* FirstError() const;

  RequirementPtr requirement;  // Null if some finding is an error.
  std::vector<Finding> findings;
};

// Whether `object` is meant to be a requirement, even if its kind is mistyped.
bool IsRequirement(const doc::Value& object);

// Reads the `spec` of the object with that name, and reports every mistake that it can tell apart.
RequirementReading ReadRequirement(RequirementName name, const doc::Value& spec);

// The same for a whole object, whose kind, version and name are checked too.
RequirementReading ReadRequirement(const doc::Value& object);

// Parses the `spec` of an object that is in no file, for ReadRequirement() and DescribeByPath().
// An error reads "spec: cause".
absl::StatusOr<doc::Value> ParseRequirementSpec(absl::string_view json);

// "spec.images[0]: cause". REQUIRES: `spec` is from ParseRequirementSpec().
std::string DescribeByPath(const Finding& finding, const doc::Value& spec);

}  // namespace nodefit::matcher
