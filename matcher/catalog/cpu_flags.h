#pragma once

// How NFD's names for the flags of cpu.cpuid relate to those in /proc/cpuinfo.

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

inline constexpr absl::string_view kAvx10Version = "AVX10_VERSION";

struct CpuFlag {
  std::string name;        // NFD's.
  std::string linux_name;  // Empty if /proc/cpuinfo does not tell whether the CPU has the flag.
};

const std::vector<CpuFlag>& X86Flags();

// On arm64, NFD's name for a flag of /proc/cpuinfo.
std::string Arm64FlagName(absl::string_view linux_name);

}  // namespace nodefit::matcher
