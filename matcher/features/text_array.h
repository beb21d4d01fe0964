#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace nodefit::matcher {

// A list of texts in one allocation, with two bytes of overhead each, or four if the list is
// large. Thread-safe: immutable.
class TextArray {
 public:
  // It holds no list, and may only be assigned to.
  TextArray() = default;
  explicit TextArray(absl::Span<const absl::string_view> texts);

  absl::string_view operator[](size_t index) const {
    const size_t start = Bound(index + 1);
    return {bytes_.get() + start, Bound(index + 2) - start};
  }
  // Equal only for equal lists.
  absl::string_view bytes() const { return {bytes_.get(), Bound(Bound(1) / width() - 1)}; }
  void Prefetch() const { __builtin_prefetch(bytes_.get()); }

 private:
  size_t width() const { return static_cast<size_t>(bytes_[0]); }
  template <typename Number>
  size_t Read(size_t position) const {
    Number number = 0;
    std::memcpy(&number, bytes_.get() + position * sizeof(number), sizeof(number));
    return number;
  }
  size_t Bound(size_t position) const {
    return width() == sizeof(uint16_t) ? Read<uint16_t>(position) : Read<uint32_t>(position);
  }

  // Numbers of one width: that width, in the first byte; where each text starts; and where the last
  // one ends. Then the texts.
  std::unique_ptr<char[]> bytes_;
};

}  // namespace nodefit::matcher
