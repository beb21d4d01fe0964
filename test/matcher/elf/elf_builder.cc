#include "test/matcher/elf/elf_builder.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace nodefit::test {

std::string LittleEndian(uint64_t value, size_t size) {
  std::string bytes;
  for (; size > 0; --size, value >>= 8) bytes += static_cast<char>(value);
  return bytes;
}

std::string FromHex(absl::string_view text) {
  const std::string digits = absl::StrReplaceAll(text, {{" ", ""}});
  std::string bytes;
  for (size_t at = 0; at < digits.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

uint64_t ElfBuilder::NextAddress() const { return kBase + sizeof(Elf64_Ehdr) + body_.size(); }

uint64_t ElfBuilder::Add(absl::string_view bytes) {
  const uint64_t address = NextAddress();
  absl::StrAppend(&body_, bytes, std::string(-bytes.size() % 8, '\x90'));  // Padded with nops.
  return address;
}

uint64_t ElfBuilder::AddSegment(uint32_t type, absl::string_view bytes, uint64_t alignment) {
  const uint64_t address = Add(bytes);
  segments_.push_back({.p_type = type,
                       .p_flags = PF_R | PF_W,
                       .p_offset = address - kBase,
                       .p_vaddr = address,
                       .p_filesz = bytes.size(),
                       .p_align = alignment});
  return address;
}

uint64_t ElfBuilder::AddSection(absl::string_view name, absl::string_view bytes) {
  const uint64_t address = Add(bytes);
  sections_.push_back({.sh_name = static_cast<uint32_t>(section_names_.size()),
                       .sh_type = SHT_PROGBITS,
                       .sh_addr = address,
                       .sh_offset = address - kBase,
                       .sh_size = bytes.size()});
  absl::StrAppend(&section_names_, name, std::string(1, '\0'));
  return address;
}

void ElfBuilder::AddLoad(uint64_t address) {
  segments_.push_back({.p_type = PT_LOAD, .p_vaddr = address, .p_filesz = 1});
}

uint64_t ElfBuilder::AddString(absl::string_view text) {
  const uint64_t offset = strings_.size();
  absl::StrAppend(&strings_, text, std::string(1, '\0'));
  return offset;
}

void ElfBuilder::AddDynamic(int64_t tag, uint64_t value) { dynamic_.push_back({tag, {value}}); }

std::string ElfBuilder::Build() const { return ElfBuilder(*this).Finish(); }

std::string ElfBuilder::Finish() {
  if (!dynamic_.empty()) {
    AddDynamic(DT_STRTAB, Add(strings_));
    AddDynamic(DT_NULL, 0);
    AddSegment(PT_DYNAMIC, BytesOf(dynamic_));
  }
  if (!sections_.empty()) AddSection("", std::string(section_names_));
  const uint64_t sections_at = Add(BytesOf(sections_));
  const uint64_t loaded = NextAddress() - kBase;
  segments_.insert(
      segments_.begin(),
      {.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_vaddr = kBase, .p_filesz = loaded});
  const uint64_t segments_at = Add(BytesOf(segments_));
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = static_cast<uint16_t>(entry_ == 0 ? ET_DYN : ET_EXEC),
      .e_machine = machine_,
      .e_entry = entry_,
      .e_phoff = segments_at - kBase,
      .e_shoff = sections_at - kBase,
      .e_phentsize = sizeof(Elf64_Phdr),
      .e_phnum = static_cast<uint16_t>(segments_.size()),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<uint16_t>(sections_.size()),
      .e_shstrndx = static_cast<uint16_t>(sections_.size() - 1)};
  return BytesOf<Elf64_Ehdr>({header}) + body_;
}

}  // namespace nodefit::test
