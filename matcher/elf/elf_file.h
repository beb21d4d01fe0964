#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <string>
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/byte_reader.h"
#include "matcher/elf/limits.h"
#include "matcher/elf/progress.h"

namespace nodefit::matcher {

inline absl::string_view SearchedPartOf(absl::string_view section) {
  return section.substr(0, program_limits::kSearchedBytes);
}

// The tables of an ELF program or shared library, of either word size and byte order. It points
// into the bytes that it was parsed from. Not thread-safe, since it reports its reads to a meter.
class ElfFile {
 public:
  struct Segment {
    uint32_t type = 0;
    uint32_t flags = 0;
    uint64_t offset = 0;
    uint64_t address = 0;
    uint64_t alignment = 0;
    absl::string_view bytes;
  };
  struct Section {
    absl::string_view name;
    uint32_t type = 0;
    uint64_t flags = 0;
    uint64_t address = 0;
    absl::string_view bytes;
  };
  struct DynamicEntry {
    uint64_t tag = 0;
    uint64_t value = 0;
  };

  // Returns InvalidArgument if what a loader reads is damaged. No loader reads sections, and
  // packers leave nonsense there, so damaged ones are only left out.
  // REQUIRES: `bytes` and `meter` outlive the result.
  static absl::StatusOr<ElfFile> Parse(absl::string_view bytes, ProgressMeter& meter);

  // For reporting reads that go on from the start of what this class returned.
  ProgressMeter& meter() const { return *meter_; }

  uint16_t type() const { return type_; }
  uint16_t machine() const { return machine_; }
  uint64_t entry() const { return entry_; }
  size_t word_size() const { return word_size_; }
  std::endian order() const { return order_; }
  const std::vector<Segment>& segments() const { return segments_; }
  const std::vector<Section>& sections() const { return sections_; }
  const std::vector<DynamicEntry>& dynamic() const { return dynamic_; }

  // The first of its kind, or null.
  const Segment* FindSegment(uint32_t type) const;
  const Section* FindSection(absl::string_view name) const;
  std::optional<uint64_t> FindDynamic(uint64_t tag) const;

  // What the loader would map from `address` to the end of its segment. Empty if nothing.
  absl::string_view BytesAt(uint64_t address) const;

  // The string at `offset` in the dynamic string table, if it ends within `limit` bytes.
  std::optional<absl::string_view> DynamicString(uint64_t offset, size_t limit) const;

  // Whether the dynamic string table has that name, as it does of a symbol that is imported or
  // exported.
  bool NamesSymbol(absl::string_view name) const {
    const std::string ended = std::string(name) + '\0';
    return SearchedPartOf(dynamic_strings_).find(ended) != absl::string_view::npos;
  }

  // The text from `offset` in `bytes` up to a zero byte, if there is one within `limit` bytes.
  std::optional<absl::string_view> TerminatedString(absl::string_view bytes, uint64_t offset,
                                                    size_t limit) const;

  // A reader in this file's byte order.
  ByteReader Reader(absl::string_view bytes) const { return ByteReader(bytes, order_); }

 private:
  // Where the header says that a table of segments or sections is.
  struct Table {
    uint64_t offset = 0;
    size_t entry_size = 0;
    size_t count = 0;
  };

  explicit ElfFile(ProgressMeter& meter) : meter_(&meter) {}

  absl::Status ParseSegments(absl::string_view bytes, const Table& table);
  void ParseSections(absl::string_view bytes, const Table& table, size_t names_index);
  absl::Status ParseDynamic();

  ProgressMeter* meter_;
  uint16_t type_ = 0;
  uint16_t machine_ = 0;
  uint64_t entry_ = 0;
  size_t word_size_ = 0;
  std::endian order_ = std::endian::little;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
  std::vector<DynamicEntry> dynamic_;
  absl::string_view dynamic_strings_;
};

}  // namespace nodefit::matcher
