#include "matcher/elf/instruction_scan.h"

#include <elf.h>

#include <bit>

#include <algorithm>
#include "matcher/base/status_macros.h"
#include "matcher/elf/code_map.h"
#include "matcher/elf/elf_file.h"
#include "matcher/elf/every_path.h"
#include "matcher/elf/plain_functions.h"
#include "matcher/elf/rust_program.h"
#include "matcher/elf/startup.h"

namespace nodefit::matcher {
namespace {

bool IsAmd64(const ElfFile& file) {
  return file.machine() == EM_X86_64 && file.word_size() == 8 &&
         file.order() == std::endian::little;
}

// The build info says exactly what Go's code needs. C code would have brought frames for unwinding.
bool HoldsOnlyGoCode(const ElfFile& file) {
  return file.FindSection(".go.buildinfo") != nullptr && file.FindSection(".eh_frame") == nullptr;
}

}  // namespace

absl::StatusOr<InstructionHint> ScanInstructions(absl::string_view bytes,
                                                 const ProgressCallback& progress) {
  ProgressMeter meter(progress);
  NODEFIT_ASSIGN_OR_RETURN(const ElfFile file, ElfFile::Parse(bytes, meter));
  if (!IsAmd64(file) || HoldsOnlyGoCode(file)) return InstructionHint{};
  NODEFIT_ASSIGN_OR_RETURN(const CodeMap code, CodeMap::Build(file));
  NODEFIT_ASSIGN_OR_RETURN(const Startup startup, FindStartup(file, code));
  return std::ranges::max({JudgeEveryPath(code, startup), JudgeRustMain(file, code, startup),
                           JudgePlainFunctions(code)},
                          {}, &InstructionHint::level);
}

}  // namespace nodefit::matcher
