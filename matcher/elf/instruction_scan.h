#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/cpu_level.h"
#include "matcher/elf/progress.h"

namespace nodefit::matcher {

// The level that a file's instructions suggest it needs. It is never proof.
struct InstructionHint {
  // kBaseline if the scan found no reason to ask for more.
  CpuLevel level = CpuLevel::kBaseline;
  // A clause that can follow the file's name and a colon, such as "every path from main runs an
  // instruction that needs AVX, such as vpxor at 0x4011d0". Empty for kBaseline.
  std::string evidence;
  // It rests on nothing but the lack of older code, as a library for one CPU would show it too.
  bool is_from_whole_file = false;
};

// Decodes the code of an amd64 program or shared library, which takes seconds for a large one.
// Other architectures give kBaseline, as does pure Go, whose level ReadElf() gives. `bytes` may be
// hostile: time and memory are bounded by limits.h. Returns InvalidArgument as ReadElf() does, and
// ResourceExhausted past those limits.
absl::StatusOr<InstructionHint> ScanInstructions(absl::string_view bytes,
                                                 const ProgressCallback& progress = {});

}  // namespace nodefit::matcher
