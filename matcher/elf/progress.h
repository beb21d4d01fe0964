#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// Called each time that a reader has touched up to 64 MiB more of a program's bytes. A caller that
// maps the file can drop all its pages here (MADV_DONTNEED), and so keep little of a large program
// resident. The bytes must stay readable. May be empty.
using ProgressCallback = std::function<void()>;

// Decides when a ProgressCallback is due. Reading one byte can make the kernel map a whole huge
// page, so it counts the 2 MiB windows that were touched and not the bytes. Not thread-safe.
class ProgressMeter {
 public:
  // REQUIRES: `callback` outlives this.
  explicit ProgressMeter(const ProgressCallback& callback) : callback_(callback) {}

  // Records a short read at the start of `bytes`, which are part of the file.
  void Touch(absl::string_view bytes) {
    const uintptr_t window = reinterpret_cast<uintptr_t>(bytes.data()) >> kWindowBits;
    if (window != latest_) Enter(window);
  }

 private:
  static constexpr int kWindowBits = 21;
  static constexpr size_t kWindowsPerCall = 32;

  void Enter(uintptr_t window);

  const ProgressCallback& callback_;
  uintptr_t latest_ = 0;
  std::vector<uintptr_t> touched_;  // Since the last call.
};

}  // namespace nodefit::matcher
