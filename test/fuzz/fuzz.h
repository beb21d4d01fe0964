#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/string_view.h"

namespace nodefit::fuzz {

// Each target defines this.
void Try(absl::string_view input);

// Makes the input a finding unless `holds`.
inline void Expect(bool holds, const char* what) {
  if (holds) return;
  std::printf("expected %s\n", what);
  std::fflush(stdout);
  std::abort();
}

}  // namespace nodefit::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is a program of one file.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  nodefit::fuzz::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}
