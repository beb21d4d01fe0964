#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/elf_file.h"
#include "matcher/elf/instruction.h"
#include "matcher/elf/progress.h"

namespace nodefit::matcher {

// Where an amd64 file's code is, and where its functions start. Symbols are usually stripped, so
// the starts come from the unwinder's table (.eh_frame_hdr), or else from the targets of calls.
// Not thread-safe, since every read of code is reported to the meter.
class CodeMap {
 public:
  // REQUIRES: the bytes and the meter of `file` outlive the result.
  static absl::StatusOr<CodeMap> Build(const ElfFile& file);

  // The code from `address` to the end of its section. Empty if that is not code.
  absl::string_view CodeAt(uint64_t address) const;
  std::optional<Instruction> InstructionAt(uint64_t address) const {
    return DecodeInstruction(CodeAt(address), address);
  }
  // The same, up to the start of the next function.
  absl::string_view FunctionAt(uint64_t address) const;

  // The size of all code, in bytes.
  uint64_t size() const;

  // In rising order. A function is taken to end where the next starts.
  const std::vector<uint64_t>& function_starts() const { return function_starts_; }
  // False if the starts came from calls, which miss each function that is only called by pointer.
  bool has_unwind_table() const { return has_unwind_table_; }

 private:
  struct Range {
    uint64_t address = 0;
    absl::string_view bytes;
  };

  explicit CodeMap(ProgressMeter& meter) : meter_(&meter) {}

  void FindRanges(const ElfFile& file);
  absl::Status ReadUnwindTable(const ElfFile& file);
  absl::Status CollectCallTargets();

  ProgressMeter* meter_;
  std::vector<Range> ranges_;  // In rising order, without overlaps.
  std::vector<uint64_t> function_starts_;
  bool has_unwind_table_ = false;
};

}  // namespace nodefit::matcher
