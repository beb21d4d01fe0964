#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/gpu_targets.h"
#include "matcher/elf/progress.h"

namespace nodefit::matcher {

// The SASS and PTX targets in a .nv_fatbin section. Damage anywhere is an error, since a partial
// list would make the file seem to run on fewer GPUs than it does.
absl::StatusOr<GpuTargets> ReadNvidiaFatbins(absl::string_view section, ProgressMeter& meter);

}  // namespace nodefit::matcher
