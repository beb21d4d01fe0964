#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/progress.h"

namespace nodefit::matcher {

// The AMD target ids in a .hip_fatbin section, sorted. Damage anywhere is an error, since a partial
// list would make the file seem to run on fewer GPUs than it does.
absl::StatusOr<std::vector<std::string>> ReadAmdBundles(absl::string_view section,
                                                        ProgressMeter& meter);

}  // namespace nodefit::matcher
