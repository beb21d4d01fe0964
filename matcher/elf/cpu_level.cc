#include "matcher/elf/cpu_level.h"

namespace nodefit::matcher {

absl::string_view CpuLevelName(CpuLevel level) {
  switch (level) {
    case CpuLevel::kBaseline:
      break;
    case CpuLevel::kV2:
      return "x86-64-v2";
    case CpuLevel::kAvx:
      return "AVX";
    case CpuLevel::kV3:
      return "x86-64-v3";
    case CpuLevel::kV4:
      return "x86-64-v4";
  }
  return "x86-64";
}

}  // namespace nodefit::matcher
