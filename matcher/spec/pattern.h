#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "re2/re2.h"

namespace nodefit::matcher {

// RE2's memory budget for one pattern: its program, and the states that searching adds to it.
inline constexpr size_t kMaxPatternBytes = size_t{256} << 10;
// How many distinct patterns a spec may have.
inline constexpr size_t kMaxPatterns = 256;

inline RE2::Options PatternOptions(size_t max_bytes) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_never_capture(true);
  options.set_max_mem(static_cast<int64_t>(max_bytes));
  return options;
}

// Compiles a value of InRegexp. The result says whether that worked.
inline std::unique_ptr<const RE2> CompilePattern(const std::string& text,
                                                 size_t max_bytes = kMaxPatternBytes) {
  return std::make_unique<const RE2>(text, PatternOptions(max_bytes));
}

}  // namespace nodefit::matcher
