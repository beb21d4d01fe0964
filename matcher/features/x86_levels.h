#pragma once

// The x86-64 levels: four sets of CPU flags, each including the one before, that compilers and
// Linux distributions build for. `-march=x86-64-v3` and `GOAMD64=v3` mean level 3.

#include "absl/strings/string_view.h"
#include "matcher/features/feature.h"

namespace nodefit::matcher {

inline constexpr absl::string_view kCpuFlags = "cpu.cpuid";
inline constexpr int kHighestX86Level = 4;

// The flag of cpu.cpuid that stands for the level, such as X86_64_V3.
// REQUIRES: 1 <= level <= kHighestX86Level.
absl::string_view X86LevelName(int level);

// The highest level whose flags are all among `flags`, or 0, as for any other architecture.
int X86LevelOf(const Feature::Elements& flags);

}  // namespace nodefit::matcher
