#pragma once

#include <cstddef>

#include "absl/strings/string_view.h"
#include "matcher/elf/progress.h"

namespace nodefit::matcher {

// How many zero bytes `bytes` start with. A linker puts them between the parts of a section.
inline size_t LeadingZeros(absl::string_view bytes, ProgressMeter& meter) {
  size_t count = 0;
  for (; count < bytes.size() && bytes[count] == 0; ++count) meter.Touch(bytes.substr(count));
  return count;
}

}  // namespace nodefit::matcher
