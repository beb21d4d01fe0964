#pragma once

#include <condition_variable>
#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"
#include "matcher/base/mutex.h"

namespace nodefit::layers {

// Carries bytes from the thread that downloads a layer to the one that unpacks it. The writer
// waits while a megabyte is unread, so memory does not grow with the layer. Thread-safe for one
// writer and one reader.
class BytePipe {
 public:
  // Returns false once the pipe is closed.
  bool Write(absl::string_view bytes);
  // Waits for bytes, which stay valid until the next call. Returns none at the end.
  absl::string_view Read();
  // Either side may call it. What was written before can still be read.
  void Close();

 private:
  static constexpr size_t kCapacity = size_t{1} << 20;

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::string unread_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::string being_read_;  // Only the reader touches it.
};

}  // namespace nodefit::layers
