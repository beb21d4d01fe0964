#pragma once

// Which machine image, version and flavor a worker pool gets.

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "matcher/gardener/cloud_profile.h"
#include "matcher/gardener/shoot.h"

namespace nodefit::matcher {

struct Selection {
  struct Rejection {
    std::string version;
    std::string reason;
  };

  // Filled in as far as the choice got.
  std::string image;
  std::string version;
  // An index into capabilityFlavors; nothing for a version that lists none.
  std::optional<size_t> flavor;
  // What machine type, flavor and pool share. Empty on an error.
  Capabilities capabilities;
  // Empty if the pool can be served.
  std::string error;
  // The candidates that were ruled out, newest first.
  std::vector<Rejection> rejections;
};

// Checks the image that `pool` names, or defaults it. Never gives an expired version.
Selection SelectImage(const CloudProfile& profile, const WorkerPool& pool, absl::Time now);

// As SelectImage(), for a pool whose machines exist: what only bars new machines, such as a
// version's expiry, does not count.
Selection DescribeRunningPool(const CloudProfile& profile, const WorkerPool& pool, absl::Time now);

// Where Gardener's maintenance would move `pool` from the image and version of `current`. The
// result has no version if the pool stays, and an error if it has to move and cannot.
Selection SelectUpgrade(const CloudProfile& profile, const WorkerPool& pool,
                        const Selection& current, absl::Time now);

}  // namespace nodefit::matcher
