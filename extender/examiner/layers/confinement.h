#pragma once

#include <cstdint>

#include "absl/status/status.h"

namespace nodefit::examiner {

struct Allowance {
  // Enough for the largest window of zstd, or for the most files that an image may have.
  static constexpr uint64_t kMemoryBytes = uint64_t{768} << 20;

  int64_t processor_seconds = 0;
  int64_t file_bytes = 0;
};

// From here on this process can only compute, and use the files that it has open. It cannot open
// another, make a socket, start a program or signal a process. It needs no privilege for that, and
// dies with its parent. REQUIRES: it has one thread.
absl::Status Confine(const Allowance& allowance);

}  // namespace nodefit::examiner
