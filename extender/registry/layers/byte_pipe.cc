#include "extender/registry/layers/byte_pipe.h"

namespace nodefit::layers {

bool BytePipe::Write(absl::string_view bytes) {
  const MutexLock lock(mutex_);
  while (!closed_ && unread_.size() >= kCapacity) changed_.wait(mutex_);
  if (closed_) return false;
  unread_.append(bytes.data(), bytes.size());
  changed_.notify_all();
  return true;
}

absl::string_view BytePipe::Read() {
  being_read_.clear();
  const MutexLock lock(mutex_);
  while (!closed_ && unread_.empty()) changed_.wait(mutex_);
  being_read_.swap(unread_);
  changed_.notify_all();
  return being_read_;
}

void BytePipe::Close() {
  const MutexLock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

}  // namespace nodefit::layers
