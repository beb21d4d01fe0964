#pragma once

#include "matcher/elf/code_map.h"
#include "matcher/elf/instruction_scan.h"
#include "matcher/elf/startup.h"

namespace nodefit::matcher {

// Finds the lowest level at which each root has some path to an exit, and claims the highest of
// these. Code that tests the CPU first always has a path around its newer instructions.
//
// It is not a proof. A function that tests the CPU, and on an old one calls exit or exec, also has
// a path that returns, and so seems to leave its caller's newer instructions unguarded.
InstructionHint JudgeEveryPath(const CodeMap& code, const Startup& startup);

}  // namespace nodefit::matcher
