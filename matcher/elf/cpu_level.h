#pragma once

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// A generation of x86-64 CPUs. Each has all the instructions of those before it, so levels may be
// compared with `<`. kAvx is x86-64-v2 with AVX: not a level of the ABI, but what MongoDB and
// others are built for.
enum class CpuLevel { kBaseline, kV2, kAvx, kV3, kV4 };

// "x86-64", "x86-64-v2", "AVX", "x86-64-v3" or "x86-64-v4".
absl::string_view CpuLevelName(CpuLevel level);

}  // namespace nodefit::matcher
