#pragma once

// The names that compilers, manuals and Linux give to the CPU flags that NFD publishes.

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

struct PublishedCpuFlag {
  std::string name;                // As NFD publishes it.
  absl::string_view architecture;  // "x86-64" or "arm64".
};

// `name` in capitals and without punctuation, so that sse4.2 and SSE4_2 are the same.
std::string CpuFlagKey(absl::string_view name);

// The flags that `name` is a known spelling of: at most one for each architecture. For example,
// "aes" is AESNI on x86-64 and AES on arm64. NFD's own names are spellings too.
std::vector<PublishedCpuFlag> CpuFlagsSpelt(absl::string_view name);

// NFD's name for each known flag of x86-64 and arm64.
const std::vector<absl::string_view>& PublishedCpuFlagNames();

}  // namespace nodefit::matcher
