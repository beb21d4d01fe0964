#include "matcher/elf/elf_file.h"

#include <elf.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/elf/limits.h"

namespace nodefit::matcher {
namespace {

// Longer names are of no section that is looked for.
constexpr size_t kSectionNameBytes = 64;

}  // namespace

absl::StatusOr<ElfFile> ElfFile::Parse(absl::string_view bytes, ProgressMeter& meter) {
  if (!absl::StartsWith(bytes, ELFMAG)) return absl::InvalidArgumentError("not an ELF file");
  if (bytes.size() < EI_NIDENT) return absl::InvalidArgumentError("ELF header: cut short");
  if (bytes[EI_CLASS] != ELFCLASS32 && bytes[EI_CLASS] != ELFCLASS64) {
    return absl::InvalidArgumentError("ELF header: the class is neither 32-bit nor 64-bit");
  }
  if (bytes[EI_DATA] != ELFDATA2LSB && bytes[EI_DATA] != ELFDATA2MSB) {
    return absl::InvalidArgumentError("ELF header: unknown byte order");
  }
  ElfFile file(meter);
  file.word_size_ = bytes[EI_CLASS] == ELFCLASS64 ? 8 : 4;
  file.order_ = bytes[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little;

  ByteReader header = file.Reader(bytes.substr(EI_NIDENT));
  Table segments;
  Table sections;
  file.type_ = header.U16();
  file.machine_ = header.U16();
  header.Skip(4);  // e_version
  file.entry_ = header.Unsigned(file.word_size_);
  segments.offset = header.Unsigned(file.word_size_);
  sections.offset = header.Unsigned(file.word_size_);
  header.Skip(6);  // e_flags, e_ehsize
  segments.entry_size = header.U16();
  segments.count = header.U16();
  sections.entry_size = header.U16();
  sections.count = header.U16();
  const size_t names_index = header.U16();
  if (!header.ok()) return absl::InvalidArgumentError("ELF header: cut short");
  if (file.type_ != ET_EXEC && file.type_ != ET_DYN) {
    return absl::InvalidArgumentError(
        absl::StrCat("ELF header: type ", file.type_, " is neither a program nor a library"));
  }

  NODEFIT_RETURN_IF_ERROR(file.ParseSegments(bytes, segments));
  NODEFIT_RETURN_IF_ERROR(file.ParseDynamic());
  file.ParseSections(bytes, sections, names_index);
  return file;
}

absl::Status ElfFile::ParseSegments(absl::string_view bytes, const Table& table) {
  const bool wide = word_size_ == 8;
  if (table.count == 0 || table.count > program_limits::kSegments) {
    return absl::InvalidArgumentError(absl::StrCat(
        "ELF header: ", table.count, " segments, expected 1 to ", program_limits::kSegments));
  }
  if (table.entry_size != (wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr))) {
    return absl::InvalidArgumentError(
        absl::StrCat("ELF header: ", table.entry_size, " is not the size of a segment's header"));
  }
  const auto headers = SliceOf(bytes, table.offset, table.count * table.entry_size);
  if (!headers) return absl::InvalidArgumentError("ELF segment table: past the end of the file");

  ByteReader reader = Reader(*headers);
  for (size_t index = 0; index < table.count; ++index) {
    Segment segment;
    segment.type = reader.U32();
    if (wide) segment.flags = reader.U32();
    segment.offset = reader.Unsigned(word_size_);
    segment.address = reader.Unsigned(word_size_);
    reader.Skip(word_size_);  // p_paddr
    const uint64_t size = reader.Unsigned(word_size_);
    reader.Skip(word_size_);  // p_memsz
    if (!wide) segment.flags = reader.U32();
    segment.alignment = reader.Unsigned(word_size_);

    if (const auto content = SliceOf(bytes, segment.offset, size)) {
      segment.bytes = *content;
    } else if (size > 0 && (segment.type == PT_LOAD || segment.type == PT_INTERP)) {
      return absl::InvalidArgumentError(
          absl::StrCat("ELF segment ", index, ": past the end of the file"));
    }
    if (segment.type == PT_LOAD && segment.address + size < segment.address) {
      return absl::InvalidArgumentError(
          absl::StrCat("ELF segment ", index, ": past the end of memory"));
    }
    segments_.push_back(segment);
  }
  return absl::OkStatus();
}

absl::Status ElfFile::ParseDynamic() {
  const Segment* segment = FindSegment(PT_DYNAMIC);
  if (segment == nullptr) return absl::OkStatus();
  // The loader goes by the address and reads up to DT_NULL, whatever the offset and size say.
  ByteReader reader = Reader(BytesAt(segment->address));
  while (true) {
    const DynamicEntry entry{reader.Unsigned(word_size_), reader.Unsigned(word_size_)};
    if (!reader.ok()) {
      return absl::InvalidArgumentError("ELF dynamic table: does not end in a loaded segment");
    }
    if (entry.tag == DT_NULL) break;
    if (dynamic_.size() == program_limits::kDynamicEntries) {
      return absl::InvalidArgumentError(absl::StrCat("ELF dynamic table: more than ",
                                                     program_limits::kDynamicEntries, " entries"));
    }
    dynamic_.push_back(entry);
  }
  if (const auto strings = FindDynamic(DT_STRTAB)) dynamic_strings_ = BytesAt(*strings);
  return absl::OkStatus();
}

void ElfFile::ParseSections(absl::string_view bytes, const Table& table, size_t names_index) {
  if (table.entry_size != (word_size_ == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr))) return;
  const auto headers = SliceOf(bytes, table.offset, table.count * table.entry_size);
  if (!headers || names_index >= table.count) return;

  std::vector<uint32_t> name_offsets;
  for (size_t index = 0; index < table.count; ++index) {
    ByteReader reader = Reader(headers->substr(index * table.entry_size));
    Section& section = sections_.emplace_back();
    name_offsets.push_back(reader.U32());
    section.type = reader.U32();
    section.flags = reader.Unsigned(word_size_);
    section.address = reader.Unsigned(word_size_);
    const uint64_t offset = reader.Unsigned(word_size_);
    const uint64_t size = reader.Unsigned(word_size_);
    if (section.type != SHT_NOBITS) section.bytes = SliceOf(bytes, offset, size).value_or("");
  }
  const absl::string_view names = sections_[names_index].bytes;
  for (size_t index = 0; index < table.count; ++index) {
    sections_[index].name =
        TerminatedString(names, name_offsets[index], kSectionNameBytes).value_or("");
  }
}

const ElfFile::Segment* ElfFile::FindSegment(uint32_t type) const {
  const auto found = std::ranges::find(segments_, type, &Segment::type);
  return found == segments_.end() ? nullptr : &*found;
}

const ElfFile::Section* ElfFile::FindSection(absl::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

std::optional<uint64_t> ElfFile::FindDynamic(uint64_t tag) const {
  const auto found = std::ranges::find(dynamic_, tag, &DynamicEntry::tag);
  if (found == dynamic_.end()) return std::nullopt;
  return found->value;
}

absl::string_view ElfFile::BytesAt(uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (segment.type == PT_LOAD && address - segment.address < segment.bytes.size()) {
      const absl::string_view bytes = segment.bytes.substr(address - segment.address);
      meter_->Touch(bytes);
      return bytes;
    }
  }
  return {};
}

std::optional<absl::string_view> ElfFile::DynamicString(uint64_t offset, size_t limit) const {
  return TerminatedString(dynamic_strings_, offset, limit);
}

std::optional<absl::string_view> ElfFile::TerminatedString(absl::string_view bytes, uint64_t offset,
                                                           size_t limit) const {
  if (offset >= bytes.size()) return std::nullopt;
  const absl::string_view text = bytes.substr(offset, limit + 1);
  meter_->Touch(text);
  const size_t end = text.find('\0');
  if (end == absl::string_view::npos) return std::nullopt;
  return text.substr(0, end);
}

}  // namespace nodefit::matcher
