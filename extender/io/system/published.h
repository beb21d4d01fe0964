#pragma once

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "extender/io/system/signal.h"
#include "matcher/base/mutex.h"

namespace nodefit {

// Hands successive immutable values from a writer to reading threads. A Reader gets the newest
// with one atomic operation: it takes no lock, never waits for the writer, and never frees a
// value. Thread-safe. Must outlive its Readers.
template <typename T>
class Published {
 public:
  using Ptr = std::shared_ptr<const T>;

  // One thread's access. Creating and destroying one takes a lock.
  class Reader {
   public:
    explicit Reader(Published& source) : source_(source) {
      const MutexLock lock(source_.mutex_);
      current_ = source_.latest_;
      source_.readers_.push_back(this);
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() {
      const MutexLock lock(source_.mutex_);
      std::erase(source_.readers_, this);
      Deliver(nullptr);
    }

    // An idle Reader keeps its last value alive, so it should call this now and then.
    const Ptr& Get() {
      if (inbox_.load(std::memory_order_relaxed) != nullptr) {
        current_ = std::move(*std::unique_ptr<Ptr>(inbox_.exchange(nullptr)));
      }
      return current_;
    }

   private:
    friend class Published;
    static_assert(std::atomic<Ptr*>::is_always_lock_free);

    void Deliver(std::unique_ptr<Ptr> value) {
      const std::unique_ptr<Ptr> unread(inbox_.exchange(value.release()));
    }

    Published& source_;
    Ptr current_;
    std::atomic<Ptr*> inbox_ = nullptr;
  };

  explicit Published(Ptr first) : latest_(std::move(first)) {}

  void Publish(Ptr value) {
    {
      const MutexLock lock(mutex_);
      retired_.push_back(std::exchange(latest_, std::move(value)));
      for (Reader* reader : readers_) reader->Deliver(std::make_unique<Ptr>(latest_));
    }
    changed_.Send();
    Reclaim();
  }

  Signal& changed() { return changed_; }

  // Frees the old values that no reader holds any longer.
  void Reclaim() {
    std::vector<Ptr> unused;  // Freed after the lock is released.
    const MutexLock lock(mutex_);
    for (Ptr& value : retired_) {
      if (value.use_count() == 1) unused.push_back(std::move(value));
    }
    std::erase(retired_, nullptr);
  }

  // For threads that may take a lock.
  Ptr Latest() const {
    const MutexLock lock(mutex_);
    return latest_;
  }

 private:
  Signal changed_;
  mutable Mutex mutex_;
  Ptr latest_ ABSL_GUARDED_BY(mutex_);
  std::vector<Ptr> retired_ ABSL_GUARDED_BY(mutex_);
  std::vector<Reader*> readers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit
