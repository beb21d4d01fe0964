#include "matcher/doc/json_scan.h"

namespace nodefit::doc {
namespace {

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
    const auto find = [at](Bytes16 bytes, char wanted) {
      return uint64_t{bytes.Equal(wanted).Mask()} << at;
    };
    const Bytes16 bytes = Bytes16::Load(block + at);
    const Bytes16 braces = bytes | Bytes16::Repeat(0x20);  // '[' becomes '{'.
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
  while (Bytes16::kIsVector && text.size() - scanned_ >= kScanBlock) {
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
  return ScanBytes(text, text.size()) ? scanned_ : kUnfinished;
}

}  // namespace nodefit::doc
