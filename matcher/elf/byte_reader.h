#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// The `size` bytes from `offset`, unless they reach past the end.
inline std::optional<absl::string_view> SliceOf(absl::string_view bytes, uint64_t offset,
                                                uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return std::nullopt;
  return bytes.substr(offset, size);
}

// Reads fields one after another from untrusted bytes. A read past the end gives zero or nothing,
// as do all later reads, so a caller may read a whole record and then ask ok() once.
class ByteReader {
 public:
  explicit ByteReader(absl::string_view bytes, std::endian order = std::endian::little)
      : rest_(bytes), order_(order) {}

  bool ok() const { return ok_; }
  absl::string_view rest() const { return rest_; }

  absl::string_view Take(uint64_t size) {
    if (size > rest_.size()) {
      Fail();
      return {};
    }
    const absl::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  void Skip(uint64_t size) { Take(size); }

  // REQUIRES: `size` is at most 8.
  uint64_t Unsigned(size_t size) {
    const absl::string_view field = Take(size);
    uint64_t value = 0;
    for (size_t i = 0; i < field.size(); ++i) {
      const char byte = field[order_ == std::endian::big ? i : field.size() - 1 - i];
      value = value << 8 | static_cast<uint8_t>(byte);
    }
    return value;
  }
  uint8_t U8() { return static_cast<uint8_t>(Unsigned(1)); }
  uint16_t U16() { return static_cast<uint16_t>(Unsigned(2)); }
  uint32_t U32() { return static_cast<uint32_t>(Unsigned(4)); }
  uint64_t U64() { return Unsigned(8); }

  // Seven bits a byte, lowest first; the top bit says that more follow.
  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = U8();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    Fail();
    return 0;
  }

 private:
  void Fail() {
    ok_ = false;
    rest_ = {};
  }

  absl::string_view rest_;
  std::endian order_;
  bool ok_ = true;
};

}  // namespace nodefit::matcher
