#pragma once

#include <mutex>

#include "absl/base/thread_annotations.h"

namespace nodefit {

// A std::mutex that Clang's thread-safety analysis understands. Mark what it protects with
// ABSL_GUARDED_BY, and `make lint` refuses any access without the lock. (absl::Mutex has the same
// annotations, but TSan cannot see into the prebuilt library.)
class ABSL_LOCKABLE Mutex {
 public:
  // In lower case, so that std::condition_variable_any can wait on it.
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  std::mutex mutex_;
};

// Holds a Mutex until the end of the scope.
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    mutex_.lock();
  }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

}  // namespace nodefit
