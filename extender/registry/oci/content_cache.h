#pragma once

#include <map>
#include <optional>
#include <string>

#include "matcher/base/mutex.h"

namespace nodefit::oci {

// The manifests and blobs that one image's look-up has fetched and verified, by digest. It is kept
// after a failure, so that the next attempt asks only for the rest. Thread-safe.
class ContentCache {
 public:
  static constexpr size_t kMaxBytes = size_t{2} << 20;

  std::optional<std::string> Find(const std::string& digest) const {
    const MutexLock lock(mutex_);
    const auto found = contents_.find(digest);
    if (found == contents_.end()) return std::nullopt;
    return found->second;
  }

  // What would pass kMaxBytes is not kept, and so is fetched again.
  void Keep(const std::string& digest, const std::string& content) {
    const MutexLock lock(mutex_);
    if (bytes_ + content.size() > kMaxBytes) return;
    if (contents_.emplace(digest, content).second) bytes_ += content.size();
  }

  size_t bytes() const {
    const MutexLock lock(mutex_);
    return bytes_;
  }

 private:
  mutable Mutex mutex_;
  std::map<std::string, std::string> contents_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace nodefit::oci
