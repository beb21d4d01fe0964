#pragma once

#include "absl/status/statusor.h"
#include "matcher/elf/cpu_level.h"
#include "matcher/elf/elf_file.h"

namespace nodefit::matcher {

// The level in the GNU property "x86 ISA needed", which glibc's loader compares with the CPU, or
// kBaseline if there is none. Like that loader, it passes over a damaged note.
// REQUIRES: `file` is for amd64.
absl::StatusOr<CpuLevel> ReadIsaNote(const ElfFile& file);

}  // namespace nodefit::matcher
