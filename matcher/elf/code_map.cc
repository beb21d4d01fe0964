#include "matcher/elf/code_map.h"

#include <elf.h>

#include <algorithm>
#include <cstddef>
#include <iterator>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/elf/byte_reader.h"
#include "matcher/elf/limits.h"

namespace nodefit::matcher {
namespace {

absl::Status TooManyFunctions() {
  return absl::ResourceExhaustedError(
      absl::StrCat("instruction scan: more than ", program_limits::kFunctions, " functions"));
}

}  // namespace

absl::StatusOr<CodeMap> CodeMap::Build(const ElfFile& file) {
  CodeMap code(file.meter());
  code.FindRanges(file);
  NODEFIT_RETURN_IF_ERROR(code.ReadUnwindTable(file));
  code.has_unwind_table_ = !code.function_starts_.empty();
  if (!code.has_unwind_table_) NODEFIT_RETURN_IF_ERROR(code.CollectCallTargets());
  std::vector<uint64_t>& starts = code.function_starts_;
  std::ranges::sort(starts);
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  return code;
}

// An executable segment may hold constants too, so sections are preferred.
void CodeMap::FindRanges(const ElfFile& file) {
  std::vector<Range> found;
  for (const ElfFile::Section& section : file.sections()) {
    if ((section.flags & SHF_EXECINSTR) == 0) continue;
    const absl::string_view loaded = file.BytesAt(section.address).substr(0, section.bytes.size());
    if (!loaded.empty()) found.push_back({section.address, loaded});
  }
  if (found.empty()) {
    for (const ElfFile::Segment& segment : file.segments()) {
      if (segment.type == PT_LOAD && (segment.flags & PF_X) != 0 && !segment.bytes.empty()) {
        found.push_back({segment.address, segment.bytes});
      }
    }
  }
  std::ranges::sort(found, {}, &Range::address);
  for (const Range& range : found) {
    if (ranges_.empty() || range.address - ranges_.back().address >= ranges_.back().bytes.size()) {
      ranges_.push_back(range);
    }
  }
}

absl::Status CodeMap::ReadUnwindTable(const ElfFile& file) {
  // Version 1, then the encodings that every linker uses: four bytes for the frames' address and
  // for the count, and for each function two offsets of four bytes from this header.
  constexpr absl::string_view kUsualHeader = "\x01\x1b\x03\x3b";
  constexpr size_t kRowBytes = 8;

  const ElfFile::Segment* segment = file.FindSegment(PT_GNU_EH_FRAME);
  if (segment == nullptr) return absl::OkStatus();
  ByteReader reader(segment->bytes);
  if (reader.Take(kUsualHeader.size()) != kUsualHeader) return absl::OkStatus();
  reader.Skip(4);
  const size_t count = reader.U32();
  if (count > reader.rest().size() / kRowBytes) return absl::OkStatus();
  if (count > program_limits::kFunctions) return TooManyFunctions();
  function_starts_.reserve(count);
  for (size_t row = 0; row < count; ++row) {
    meter_->Touch(reader.rest());
    const int64_t offset = static_cast<int32_t>(reader.U32());
    function_starts_.push_back(segment->address + offset);
    reader.Skip(4);
  }
  return absl::OkStatus();
}

absl::Status CodeMap::CollectCallTargets() {
  absl::flat_hash_set<uint64_t> targets;
  size_t budget = program_limits::kSweptBytes;
  for (const Range& range : ranges_) {
    const size_t swept = std::min(range.bytes.size(), budget);
    budget -= swept;
    for (size_t offset = 0; offset < swept;) {
      const std::optional<Instruction> instruction = InstructionAt(range.address + offset);
      offset += instruction ? instruction->size : 1;
      if (!instruction || instruction->flow != Instruction::Flow::kCall || !instruction->target) {
        continue;
      }
      targets.insert(*instruction->target);
      if (targets.size() > program_limits::kFunctions) return TooManyFunctions();
    }
  }
  function_starts_.assign(targets.begin(), targets.end());
  return absl::OkStatus();
}

absl::string_view CodeMap::CodeAt(uint64_t address) const {
  const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::address);
  if (after == ranges_.begin()) return {};
  const Range& range = *std::prev(after);
  if (address - range.address >= range.bytes.size()) return {};
  const absl::string_view code = range.bytes.substr(address - range.address);
  meter_->Touch(code);
  return code;
}

absl::string_view CodeMap::FunctionAt(uint64_t address) const {
  const auto next = std::ranges::upper_bound(function_starts_, address);
  return CodeAt(address).substr(
      0, next != function_starts_.end() ? *next - address : absl::string_view::npos);
}

uint64_t CodeMap::size() const {
  uint64_t total = 0;
  for (const Range& range : ranges_) total += range.bytes.size();
  return total;
}

}  // namespace nodefit::matcher
