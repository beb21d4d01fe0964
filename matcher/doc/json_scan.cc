#include "matcher/doc/json_scan.h"

namespace nodefit::doc {
namespace {

#if defined(__SSE2__)
constexpr size_t kScanBlock = 64;

// One bit for each byte of a block.
struct BlockMasks {
  uint64_t quotes = 0;
  uint64_t backslashes = 0;
  uint64_t opening = 0;
  uint64_t closing = 0;
};

BlockMasks Classify(const char* block) {
  BlockMasks masks;
#pragma GCC unroll 4
  for (size_t at = 0; at < kScanBlock; at += 16) {
    const auto find = [at](__m128i bytes, char wanted) {
      const int mask = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted)));
      return static_cast<uint64_t>(mask) << at;
    };
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + at));
    const __m128i braces = _mm_or_si128(bytes, _mm_set1_epi8(0x20));  // '[' becomes '{'.
    masks.quotes |= find(bytes, '"');
    masks.backslashes |= find(bytes, '\\');
    masks.opening |= find(braces, '{');
    masks.closing |= find(braces, '}');
  }
  return masks;
}

// Bit i is set when an odd number of quotes stand at or before byte i.
uint64_t InsideStrings(uint64_t quotes) {
#pragma GCC unroll 6
  for (int shift = 1; shift < 64; shift *= 2) quotes ^= quotes << shift;
  return quotes;
}
#endif

}  // namespace

bool BracketScanner::ScanBytes(absl::string_view text, size_t end) {
  while (scanned_ < end) {
    const char byte = text[scanned_++];
    if (escaped_) {
      escaped_ = false;
    } else if (byte == '"') {
      in_string_ = !in_string_;
    } else if (in_string_) {
      escaped_ = byte == '\\';
    } else if (byte == '{' || byte == '[') {
      ++depth_;
    } else if ((byte == '}' || byte == ']') && --depth_ == 0) {
      return true;
    }
  }
  return false;
}

size_t BracketScanner::Scan(absl::string_view text) {
#if defined(__SSE2__)
  while (text.size() - scanned_ >= kScanBlock) {
    const BlockMasks masks = Classify(text.data() + scanned_);
    if (masks.backslashes != 0 || escaped_) {
      if (ScanBytes(text, scanned_ + kScanBlock)) return scanned_;
      continue;
    }
    const uint64_t inside = InsideStrings(masks.quotes) ^ (in_string_ ? ~uint64_t{0} : 0);
    for (uint64_t left = (masks.opening | masks.closing) & ~inside; left != 0; left &= left - 1) {
      const int at = std::countr_zero(left);
      depth_ += static_cast<int64_t>((masks.opening >> at) & 1) * 2 - 1;
      if (depth_ == 0) return scanned_ + at + 1;
    }
    in_string_ = (inside >> 63) != 0;
    scanned_ += kScanBlock;
  }
#endif
  return ScanBytes(text, text.size()) ? scanned_ : kUnfinished;
}

}  // namespace nodefit::doc
