#pragma once

#include <cstddef>
#include <functional>

namespace nodefit::matcher {

// Called each time that a reader has touched some more megabytes of a program's bytes. A caller
// that maps the file can drop all its pages here (MADV_DONTNEED), and so keep little of a large
// program resident. The bytes must stay readable. May be empty.
using ProgressCallback = std::function<void()>;

// Decides when a ProgressCallback is due. Not thread-safe.
class ProgressMeter {
 public:
  // REQUIRES: `callback` outlives this.
  explicit ProgressMeter(const ProgressCallback& callback) : callback_(callback) {}

  // Records a read of `size` bytes from `offset` of the file.
  void Touch(size_t offset, size_t size);

 private:
  const ProgressCallback& callback_;
};

}  // namespace nodefit::matcher
