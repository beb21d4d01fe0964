#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "matcher/base/mutex.h"

namespace nodefit {

// Tells whoever listens that something has changed, but not what. Thread-safe.
class Signal {
 public:
  // Listens for as long as it lives, which must not be longer than the Signal.
  class Listener {
   public:
    // `on_change` runs on the sender's thread, maybe under its locks, so it must take none.
    Listener(Signal& signal, std::function<void()> on_change)
        : signal_(signal), on_change_(std::move(on_change)) {
      const MutexLock lock(signal_.mutex_);
      signal_.listeners_.push_back(this);
    }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener() {
      const MutexLock lock(signal_.mutex_);
      std::erase(signal_.listeners_, this);
    }

   private:
    friend class Signal;

    Signal& signal_;
    const std::function<void()> on_change_;
  };

  void Send() {
    const MutexLock lock(mutex_);
    for (const Listener* listener : listeners_) listener->on_change_();
  }

 private:
  Mutex mutex_;
  std::vector<const Listener*> listeners_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit
