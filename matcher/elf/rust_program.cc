#include "matcher/elf/rust_program.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/elf/limits.h"

namespace nodefit::matcher {
namespace {

bool IsBuiltByRust(const ElfFile& file) {
  const auto holds = [&file](const char* name, absl::string_view text) {
    const ElfFile::Section* section = file.FindSection(name);
    return section != nullptr && absl::StrContains(SearchedPartOf(section->bytes), text);
  };
  return holds(".comment", "rustc version") || holds(".rodata", "/rustc/");
}

// The C `main` that rustc writes does nothing but hand the address of Rust's to the runtime.
std::optional<uint64_t> RustMainBehind(const CodeMap& code, uint64_t address) {
  constexpr int kLongestMain = 20;
  std::optional<uint64_t> taken;
  for (int count = 0; count < kLongestMain; ++count) {
    const std::optional<Instruction> instruction = code.InstructionAt(address);
    if (!instruction || instruction->flow == Instruction::Flow::kBranch) break;
    if (instruction->flow == Instruction::Flow::kStop ||
        instruction->flow == Instruction::Flow::kJump)
      return taken;
    if (instruction->taken_address &&
        std::ranges::binary_search(code.function_starts(), *instruction->taken_address)) {
      taken = instruction->taken_address;
    }
    address += instruction->size;
  }
  return std::nullopt;
}

}  // namespace

InstructionHint JudgeRustMain(const ElfFile& file, const CodeMap& code, const Startup& startup) {
  constexpr size_t kMostFunctions = 64;
  const auto main = std::ranges::find(startup.roots, "main", &Startup::Root::name);
  if (main == startup.roots.end()) return {};
  const std::optional<uint64_t> own = RustMainBehind(code, main->address);
  if (!own || !IsBuiltByRust(file)) return {};
  InstructionHint hint;
  std::vector<uint64_t> certain = {*own};
  for (size_t i = 0; i < certain.size(); ++i) {
    uint64_t address = certain[i];
    absl::string_view function = code.FunctionAt(address).substr(0, program_limits::kFunctionBytes);
    bool has_branched = false;
    while (const std::optional<Instruction> instruction = DecodeInstruction(function, address)) {
      // Inline assembly can follow a test of the CPU in the same function.
      if (instruction->mnemonic == "cpuid") return {};
      if (instruction->level > hint.level) {
        hint = {
            instruction->level,
            absl::StrCat("Rust's main was compiled for ", CpuLevelName(instruction->level), ", as ",
                         instruction->mnemonic, " at 0x", absl::Hex(address), " shows")};
      }
      has_branched |= instruction->flow == Instruction::Flow::kBranch ||
                      instruction->flow == Instruction::Flow::kStop;
      if (!has_branched && instruction->target && certain.size() < kMostFunctions &&
          std::ranges::binary_search(code.function_starts(), *instruction->target)) {
        certain.push_back(*instruction->target);
      }
      has_branched |= instruction->flow == Instruction::Flow::kJump;
      function.remove_prefix(instruction->size);
      address += instruction->size;
    }
  }
  return hint;
}

}  // namespace nodefit::matcher
