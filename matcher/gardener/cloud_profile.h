#pragma once

// The machine types and images of a Gardener CloudProfile, validated and defaulted.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "matcher/doc/value.h"
#include "matcher/gardener/algebra.h"
#include "matcher/gardener/object_reader.h"
#include "matcher/gardener/semver.h"

namespace nodefit::matcher {

struct MachineType {
  std::string name;
  // A legacy `architecture` is folded in.
  Capabilities capabilities;
  bool usable = true;
};

// In the order in which a version passes through them.
enum class Classification : uint8_t { kUnavailable, kPreview, kSupported, kDeprecated, kExpired };

absl::string_view ClassificationName(Classification classification);

struct ImageVersion {
  struct Stage {
    Classification classification;
    absl::Time start = absl::InfinitePast();
  };

  Classification ClassificationAt(absl::Time now) const;

  std::string text;
  SemVer version;
  // Never empty: a version without capabilityFlavors has one for each of its architectures.
  std::vector<Capabilities> flavors;
  bool lists_flavors = false;
  // `classification` and `expirationDate` are held as stages too.
  std::vector<Stage> lifecycle;
  std::optional<VersionConstraint> kubelet_constraint;
  std::vector<Cri> cris;
  bool supports_in_place = false;
  std::optional<SemVer> least_for_in_place;
};

// How far maintenance may move a pool. The value is the count of leading numbers that it keeps.
enum class UpdateStrategy : uint8_t { kMajor = 0, kMinor = 1, kPatch = 2 };

struct MachineImage {
  std::string name;
  UpdateStrategy update_strategy = UpdateStrategy::kMajor;
  std::vector<ImageVersion> versions;
};

struct CloudProfile {
  // A profile without machineCapabilities defines `architecture` alone.
  CapabilityDefinitions definitions;
  std::vector<MachineType> machine_types;
  std::vector<MachineImage> images;
};

// How many capabilities a profile may define, and how many values each may have.
inline constexpr size_t kMaxCapabilities = 64;

// Takes a CloudProfile, or a NamespacedCloudProfile with its status.
// An error reads "SOURCE:LINE:COLUMN: cause".
absl::StatusOr<CloudProfile> ParseCloudProfile(const doc::Value& object, absl::string_view source);

}  // namespace nodefit::matcher
