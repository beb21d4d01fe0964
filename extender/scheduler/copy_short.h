#pragma once

#include <cstring>

#include "absl/strings/string_view.h"

namespace nodefit::scheduler {

// Returns the end of the copy. For a text as long as a node's name, calling memcpy() would cost
// more than the copying.
inline char* CopyShort(absl::string_view text, char* out) {
  constexpr size_t kHalf = 32;
  if (text.size() >= kHalf && text.size() <= 2 * kHalf) {
    std::memcpy(out, text.data(), kHalf);
    std::memcpy(out + text.size() - kHalf, text.end() - kHalf, kHalf);
  } else {
    std::memcpy(out, text.data(), text.size());
  }
  return out + text.size();
}

}  // namespace nodefit::scheduler
