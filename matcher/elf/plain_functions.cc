#include "matcher/elf/plain_functions.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <algorithm>
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/limits.h"

namespace nodefit::matcher {
namespace {

// docs/internals/draft-accuracy.md says what these were chosen on.
constexpr size_t kInstructionsPerVectorInstruction = 5;
constexpr size_t kFewestVexFunctions = 20;
constexpr size_t kFewestBmi2Functions = 5;
constexpr size_t kNearlyAllPercent = 90;

struct InstructionCounts {
  size_t all = 0;
  size_t calls = 0;
  size_t sse = 0;
  size_t vex = 0;
  size_t legacy_shifts = 0;
  size_t bmi2_shifts = 0;
  bool asks_cpu = false;
  CpuLevel level = CpuLevel::kBaseline;

  bool IsPlain() const {
    return calls > 0 && sse + vex > 0 && (sse + vex) * kInstructionsPerVectorInstruction <= all;
  }
};

// Of the functions that could use a newer instruction, how many use only that.
struct FunctionShare {
  size_t all = 0;
  size_t newer = 0;

  void Add(size_t older_instructions, size_t newer_instructions) {
    if (older_instructions + newer_instructions == 0) return;
    ++all;
    if (older_instructions == 0) ++newer;
  }
  bool IsNearlyAll(size_t fewest) const {
    return newer >= fewest && newer * 100 >= all * kNearlyAllPercent;
  }
};

// Gives nothing if some bytes are no instruction, since the rest may then be data too.
std::optional<InstructionCounts> CountInstructions(absl::string_view function, uint64_t address) {
  InstructionCounts counts;
  while (!function.empty()) {
    const std::optional<Instruction> instruction = DecodeInstruction(function, address);
    if (!instruction) return std::nullopt;
    ++counts.all;
    counts.asks_cpu |= instruction->mnemonic == "cpuid";
    counts.level = std::max(counts.level, instruction->level);
    counts.calls += instruction->flow == Instruction::Flow::kCall;
    counts.sse += instruction->vector == Instruction::Vector::kSse;
    counts.vex += instruction->vector == Instruction::Vector::kVex;
    counts.legacy_shifts += instruction->shift == Instruction::Shift::kLegacy;
    counts.bmi2_shifts += instruction->shift == Instruction::Shift::kBmi2;
    function.remove_prefix(instruction->size);
    address += instruction->size;
  }
  return counts;
}

}  // namespace

InstructionHint JudgePlainFunctions(const CodeMap& code) {
  const std::vector<uint64_t>& starts = code.function_starts();
  // A large file is judged by every n-th function, since only shares matter.
  const size_t stride = code.size() / program_limits::kSampledBytes + 1;
  FunctionShare vex;
  FunctionShare bmi2;
  size_t decoded_bytes = 0;
  bool has_one_way = stride == 1 && code.has_unwind_table();
  size_t vex_instructions = 0;
  CpuLevel newest = CpuLevel::kBaseline;
  for (size_t index = 0; index < starts.size(); index += stride) {
    const absl::string_view function = code.FunctionAt(starts[index]);
    has_one_way &= function.size() <= program_limits::kFunctionBytes;
    if (function.size() > program_limits::kFunctionBytes) continue;
    decoded_bytes += function.size();
    // Only a file that was laid out to defeat the stride gets here. Its sample proves nothing.
    if (decoded_bytes > 2 * program_limits::kSampledBytes) return {};
    const std::optional<InstructionCounts> counts = CountInstructions(function, starts[index]);
    has_one_way &= counts && counts->sse == 0 && !counts->asks_cpu;
    if (!counts) continue;
    vex_instructions += counts->vex;
    newest = std::max(newest, counts->level);
    if (counts->IsPlain()) vex.Add(counts->sse, counts->vex);
    bmi2.Add(counts->legacy_shifts, counts->bmi2_shifts);
  }

  if (!vex.IsNearlyAll(kFewestVexFunctions)) {
    if (!has_one_way || vex_instructions == 0) return {};
    return {newest,
            absl::StrCat("all of its ", vex_instructions,
                         " vector instructions need AVX or more, and it never asks the CPU"),
            /*is_from_whole_file=*/true};
  }
  InstructionHint hint{CpuLevel::kAvx,
                       absl::StrCat(vex.newer, " of ", vex.all, stride > 1 ? " sampled" : "",
                                    " ordinary functions use AVX instructions")};
  if (bmi2.IsNearlyAll(kFewestBmi2Functions)) {
    hint.level = CpuLevel::kV3;
    absl::StrAppend(&hint.evidence, ", and ", bmi2.newer, " of ", bmi2.all,
                    " that shift by a variable use BMI2");
  }
  return hint;
}

}  // namespace nodefit::matcher
