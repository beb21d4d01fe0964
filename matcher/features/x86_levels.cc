#include "matcher/features/x86_levels.h"

#include <algorithm>
#include <array>

namespace nodefit::matcher {
namespace {

// The levels' definition has three more flags, which are left out because they cannot be seen
// everywhere and add nothing. NFD does not publish OSFXSR. /proc/cpuinfo does not show OSXSAVE, and
// neither it nor NFD shows AVX without it. NFD does not insist on SYSCALL.
constexpr auto kFlagsByLevel = std::to_array<absl::string_view>({
    "CMOV",    "CMPXCHG8", "FXSR",     "MMX",      "SSE",      "SSE2",  "X87",             // 1
    "CX16",    "LAHF",     "POPCNT",   "SSE3",     "SSE4",     "SSE42", "SSSE3",           // 2
    "AVX",     "AVX2",     "BMI1",     "BMI2",     "F16C",     "FMA3",  "LZCNT", "MOVBE",  // 3
    "AVX512F", "AVX512BW", "AVX512CD", "AVX512DQ", "AVX512VL",                             // 4
});

struct X86Level {
  absl::string_view name;
  size_t flag_count;  // The level has this many of kFlagsByLevel, from the start.
};

constexpr std::array<X86Level, kHighestX86Level> kX86Levels = {
    {{"X86_64_V1", 7}, {"X86_64_V2", 14}, {"X86_64_V3", 22}, {"X86_64_V4", kFlagsByLevel.size()}}};

}  // namespace

absl::string_view X86LevelName(int level) { return kX86Levels[level - 1].name; }

int X86LevelOf(const Feature::Elements& flags) {
  size_t present = 0;
  while (present < kFlagsByLevel.size() && flags.IndexOf(kFlagsByLevel[present])) ++present;
  return static_cast<int>(
      std::count_if(kX86Levels.begin(), kX86Levels.end(),
                    [present](const X86Level& level) { return level.flag_count <= present; }));
}

}  // namespace nodefit::matcher
