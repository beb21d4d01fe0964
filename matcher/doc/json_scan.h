#pragma once

// Finds boundaries in JSON many bytes at a time, without parsing it.

#include <bit>
#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "matcher/doc/bytes16.h"

namespace nodefit::doc {

// The first byte in [at, end) that is a quote, a backslash, a control character or not ASCII;
// `end` if there is none. Text without these is the same in JSON and outside it.
inline const char* FindStringStop(const char* at, const char* end) {
  for (; Bytes16::kIsVector && end - at >= 16; at += 16) {
    const Bytes16 bytes = Bytes16::Load(at);
    const uint32_t stops = (bytes.Below(' ') | bytes.Equal('"') | bytes.Equal('\\')).Mask();
    if (stops != 0) return at + std::countr_zero(stops);
  }
  while (at != end && static_cast<int8_t>(*at) >= ' ' && *at != '"' && *at != '\\') ++at;
  return at;
}

// Finds the end of one JSON object or array, which may arrive in pieces. It counts brackets
// outside strings and checks nothing else: on valid JSON it agrees with the parser.
class BracketScanner {
 public:
  static constexpr size_t kUnfinished = absl::string_view::npos;

  // Returns the length of the value that `text` starts with, or kUnfinished.
  // REQUIRES: `text` starts with '{' or '[', and with the text of any earlier call.
  size_t Scan(absl::string_view text);

 private:
  bool ScanBytes(absl::string_view text, size_t end);

  size_t scanned_ = 0;
  int64_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace nodefit::doc
