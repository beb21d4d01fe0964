#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "matcher/elf/cpu_level.h"

namespace nodefit::matcher {

// What the scan needs to know of one x86-64 instruction.
struct Instruction {
  enum class Flow : uint8_t {
    kNext,    // Goes on to the following instruction.
    kCall,    // Calls `target`, or if there is none an address that is computed.
    kJump,    // Goes to `target`, or likewise.
    kBranch,  // Goes to `target` or to the following instruction.
    kStop,    // Returns or traps.
  };
  // The encoding of an instruction that uses vector registers, as all floating-point code does.
  // VEX is AVX's encoding; it stands for AVX-512's too.
  enum class Vector : uint8_t { kNone, kSse, kVex };
  // The form of a shift by a count in a register.
  enum class Shift : uint8_t { kNone, kLegacy, kBmi2 };

  absl::string_view mnemonic;
  uint8_t size = 0;
  // The lowest level that a compiler must have been told to assume; see LevelOf() for exceptions.
  CpuLevel level = CpuLevel::kBaseline;
  Flow flow = Flow::kNext;
  Vector vector = Vector::kNone;
  Shift shift = Shift::kNone;
  // A nop, or the endbr64 with which a function starts.
  bool is_filler = false;
  std::optional<uint64_t> target;
  // For a call or jump through a pointer at a fixed address, that address.
  std::optional<uint64_t> pointer;
  // For a lea of a fixed address, that address.
  std::optional<uint64_t> taken_address;
};

// Decodes the instruction at the start of `bytes`, which are loaded at `address`. Gives nothing if
// they are no instruction.
std::optional<Instruction> DecodeInstruction(absl::string_view bytes, uint64_t address);

// What an instruction puts in rdi, a call's first argument.
struct FirstArgument {
  uint64_t value = 0;
  bool is_pointer = false;  // The argument is loaded from the address `value`.
};

// Gives nothing unless the instruction at the start of `bytes` sets rdi to a constant, to an
// address or to what is at a fixed address.
std::optional<FirstArgument> DecodeFirstArgument(absl::string_view bytes, uint64_t address);

}  // namespace nodefit::matcher
