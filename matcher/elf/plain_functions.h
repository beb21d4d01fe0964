#pragma once

#include "matcher/elf/code_map.h"
#include "matcher/elf/instruction_scan.h"

namespace nodefit::matcher {

// Tells from ordinary code what level the compiler was told to assume.
//
// A library that chooses its code at run time has AVX only in its few numeric kernels. A compiler
// that was given -mavx uses AVX's encoding even to copy a struct. So this looks at the *plain*
// functions, which make a call and use some vector instructions but not many, and claims AVX if
// nearly all of them use that encoding. It claims x86-64-v3 if, besides, nearly all functions that
// shift by a variable use BMI2 to do so.
//
// A small file has too few such functions. It gets the level of its newest instruction if all of
// its vector code has AVX's encoding and it never asks the CPU, for it then has no other way to go.
InstructionHint JudgePlainFunctions(const CodeMap& code);

}  // namespace nodefit::matcher
