#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::test {

// The lowest `size` bytes of `value`, lowest first.
std::string LittleEndian(uint64_t value, size_t size);

// The bytes that text such as "c5 f8 77" spells.
std::string FromHex(absl::string_view text);

// Writes a small 64-bit, little-endian ELF file. Its first segment loads all of it at kBase.
class ElfBuilder {
 public:
  static constexpr uint64_t kBase = 0x400000;

  explicit ElfBuilder(uint16_t machine = EM_X86_64) : machine_(machine) {}

  // The address that the next bytes will get. It is a multiple of 8.
  uint64_t NextAddress() const;

  // Each of these three returns the address of `bytes`.
  uint64_t Add(absl::string_view bytes);
  uint64_t AddSegment(uint32_t type, absl::string_view bytes, uint64_t alignment = 8);
  uint64_t AddSection(absl::string_view name, absl::string_view bytes);

  // Adds a segment that loads the file's first byte at `address`.
  void AddLoad(uint64_t address);
  // Returns the offset of `text` in the dynamic string table.
  uint64_t AddString(absl::string_view text);
  void AddDynamic(int64_t tag, uint64_t value);
  void AddDynamicString(int64_t tag, absl::string_view text) { AddDynamic(tag, AddString(text)); }
  // Makes the file a program. It is otherwise a library.
  void SetEntry(uint64_t address) { entry_ = address; }

  std::string Build() const;

 private:
  std::string Finish();

  uint16_t machine_;
  uint64_t entry_ = 0;
  std::string body_;  // What follows the ELF header.
  std::string strings_ = std::string(1, '\0');
  std::string section_names_ = std::string(1, '\0');
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<Elf64_Dyn> dynamic_;
};

// The bytes of structs from <elf.h>.
template <typename T>
std::string BytesOf(const std::vector<T>& records) {
  return {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(T)};
}

}  // namespace nodefit::test
