#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// A list of texts in one allocation, with four bytes of overhead each. Thread-safe: immutable.
class TextArray {
 public:
  TextArray() = default;
  explicit TextArray(const std::vector<absl::string_view>& texts) {
    std::vector<uint32_t> bounds = {static_cast<uint32_t>((texts.size() + 1) * sizeof(uint32_t))};
    for (const absl::string_view text : texts) bounds.push_back(bounds.back() + text.size());
    bytes_ = std::string(bounds.back(), '\0');
    std::memcpy(bytes_.data(), bounds.data(), bounds.front());
    for (size_t i = 0; i < texts.size(); ++i) texts[i].copy(&bytes_[bounds[i]], texts[i].size());
  }

  absl::string_view operator[](size_t index) const {
    return {bytes_.data() + Bound(index), Bound(index + 1) - Bound(index)};
  }
  // Equal only for equal lists.
  const std::string& bytes() const { return bytes_; }

 private:
  uint32_t Bound(size_t index) const {
    uint32_t bound = 0;
    std::memcpy(&bound, bytes_.data() + index * sizeof(bound), sizeof(bound));
    return bound;
  }

  std::string bytes_;  // Where each text starts and where the last one ends; then the texts.
};

}  // namespace nodefit::matcher
