#include "matcher/elf/isa_note.h"

#include <elf.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/byte_reader.h"
#include "matcher/elf/limits.h"

namespace nodefit::matcher {
namespace {

constexpr uint64_t kPropertyAlignment = 8;

uint64_t PaddingAfter(uint64_t size) { return -size % kPropertyAlignment; }

// A linker writes a handful of properties.
constexpr size_t kPropertiesRead = 64;

CpuLevel LevelInProperties(absl::string_view properties) {
  ByteReader reader(properties);
  for (size_t count = 0; count < kPropertiesRead && !reader.rest().empty(); ++count) {
    const uint32_t type = reader.U32();
    const absl::string_view value = reader.Take(reader.U32());
    reader.Skip(PaddingAfter(value.size()));
    if (type != GNU_PROPERTY_X86_ISA_1_NEEDED || value.size() != 4) continue;
    const uint32_t levels = ByteReader(value).U32();
    if ((levels & GNU_PROPERTY_X86_ISA_1_V4) != 0) return CpuLevel::kV4;
    if ((levels & GNU_PROPERTY_X86_ISA_1_V3) != 0) return CpuLevel::kV3;
    if ((levels & GNU_PROPERTY_X86_ISA_1_V2) != 0) return CpuLevel::kV2;
  }
  return CpuLevel::kBaseline;
}

}  // namespace

absl::StatusOr<CpuLevel> ReadIsaNote(const ElfFile& file) {
  constexpr absl::string_view kOwner(ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU));
  CpuLevel level = CpuLevel::kBaseline;
  size_t notes = 0;
  for (const ElfFile::Segment& segment : file.segments()) {
    if (segment.type != PT_NOTE && segment.type != PT_GNU_PROPERTY) continue;
    // Other notes are aligned to four bytes, and the loader looks for no properties among them.
    if (segment.alignment != kPropertyAlignment) continue;
    for (ByteReader reader(segment.bytes); !reader.rest().empty();) {
      if (++notes > program_limits::kNotes) {
        return absl::InvalidArgumentError(
            absl::StrCat("ELF notes: more than ", program_limits::kNotes));
      }
      file.meter().Touch(reader.rest());
      const uint32_t owner_size = reader.U32();
      const uint32_t content_size = reader.U32();
      const uint32_t type = reader.U32();
      const absl::string_view owner = reader.Take(owner_size);
      reader.Skip(PaddingAfter(sizeof(Elf64_Nhdr) + owner_size));
      const absl::string_view content = reader.Take(content_size);
      reader.Skip(PaddingAfter(content_size));
      if (type == NT_GNU_PROPERTY_TYPE_0 && owner == kOwner) {
        level = std::max(level, LevelInProperties(content));
      }
    }
  }
  return level;
}

}  // namespace nodefit::matcher
