#include "matcher/features/text_array.h"

#include <limits>

namespace nodefit::matcher {
namespace {

template <typename Number>
std::unique_ptr<char[]> Pack(absl::Span<const absl::string_view> texts, size_t text_bytes) {
  size_t end = (texts.size() + 2) * sizeof(Number);
  auto bytes = std::make_unique<char[]>(end + text_bytes);
  bytes[0] = sizeof(Number);
  for (size_t i = 0; i <= texts.size(); ++i) {
    const auto bound = static_cast<Number>(end);
    std::memcpy(&bytes[(i + 1) * sizeof(bound)], &bound, sizeof(bound));
    if (i < texts.size()) end += texts[i].copy(bytes.get() + end, texts[i].size());
  }
  return bytes;
}

}  // namespace

TextArray::TextArray(absl::Span<const absl::string_view> texts) {
  size_t text_bytes = 0;
  for (const absl::string_view text : texts) text_bytes += text.size();
  const bool is_small =
      (texts.size() + 2) * sizeof(uint16_t) + text_bytes <= std::numeric_limits<uint16_t>::max();
  bytes_ = is_small ? Pack<uint16_t>(texts, text_bytes) : Pack<uint32_t>(texts, text_bytes);
}

}  // namespace nodefit::matcher
