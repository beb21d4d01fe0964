#pragma once

// The worker pools of a Gardener Shoot, and what their settings require of a machine.

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "matcher/doc/value.h"
#include "matcher/gardener/algebra.h"
#include "matcher/gardener/object_reader.h"

namespace nodefit::matcher {

inline constexpr const char* kBootType = "gardener-boot-type";

struct WorkerPool {
  std::string name;
  std::string machine_type;
  // These three are empty where the Shoot leaves them to defaulting.
  std::string architecture;
  std::string image;
  std::string version;
  bool in_place = false;
  bool secure_boot = false;
  Cri cri;
  std::optional<SemVer> kubelet;
};

// An error reads "SOURCE:LINE:COLUMN: cause".
absl::StatusOr<std::vector<WorkerPool>> ParseWorkerPools(const doc::Value& shoot,
                                                         absl::string_view source);

// The capabilities under the reserved prefix "gardener-", with the values that each may have.
const CapabilityDefinitions& ReservedCapabilities();

// One value for each reserved capability. This follows GEP-0054, which is a proposal.
Capabilities RequirementsOf(const WorkerPool& pool);

}  // namespace nodefit::matcher
