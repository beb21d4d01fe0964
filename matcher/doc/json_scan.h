#pragma once

// Finds boundaries in JSON many bytes at a time, without parsing it. Uses SSE2 where the compiler
// has it, as it does on every x86-64, and plain loops elsewhere.

#include <bit>
#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace nodefit::doc {

// The first byte in [at, end) that is a quote, a backslash, a control character or not ASCII;
// `end` if there is none. Text without these is the same in JSON and outside it.
inline const char* FindStringStop(const char* at, const char* end) {
#if defined(__SSE2__)
  for (; end - at >= 16; at += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    // The comparison is signed, so bytes above 0x7F are below a space too.
    const __m128i stops = _mm_or_si128(_mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')),
                                       _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                                    _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
    const auto mask = static_cast<unsigned>(_mm_movemask_epi8(stops));
    if (mask != 0) return at + std::countr_zero(mask);
  }
#endif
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
