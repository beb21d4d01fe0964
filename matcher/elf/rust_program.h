#pragma once

#include "matcher/elf/code_map.h"
#include "matcher/elf/elf_file.h"
#include "matcher/elf/instruction_scan.h"
#include "matcher/elf/startup.h"

namespace nodefit::matcher {

// Tells from a Rust program's own `main` what `target-cpu` it was compiled for.
//
// Its standard library comes compiled for the baseline, so shares of functions say nothing. But
// Rust never inlines a function that enables a CPU feature into one that does not. So any newer
// instruction in `main`, or in what that calls before it first branches, was allowed everywhere.
InstructionHint JudgeRustMain(const ElfFile& file, const CodeMap& code, const Startup& startup);

}  // namespace nodefit::matcher
