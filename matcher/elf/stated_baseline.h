#pragma once

#include <string>

#include "matcher/elf/cpu_level.h"
#include "matcher/elf/elf_file.h"

namespace nodefit::matcher {

// The CPU features that a file tests for as it starts, and without which it stops with a message.
struct StatedBaseline {
  CpuLevel level = CpuLevel::kBaseline;
  bool arm64_atomics = false;
  std::string by;  // Such as "GraalVM"; empty if the file states none.
};

// Knows the messages of GraalVM's native images and of NumPy.
StatedBaseline ReadStatedBaseline(const ElfFile& file);

}  // namespace nodefit::matcher
