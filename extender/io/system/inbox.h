#pragma once

#include <atomic>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

namespace nodefit {

// Carries messages from any number of threads to one that collects them. Neither side takes a lock
// or waits for the other. Thread-safe.
template <typename T>
class Inbox {
 public:
  explicit Inbox(size_t capacity = std::numeric_limits<size_t>::max()) : capacity_(capacity) {}
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox() { TakeAll(); }

  // Drops the message, and returns false, if `capacity` messages are waiting.
  bool Post(T message) {
    if (size_.fetch_add(1) >= capacity_) {
      size_.fetch_sub(1);
      return false;
    }
    Link* link = new Link{std::move(message), newest_.load()};
    while (!newest_.compare_exchange_weak(link->older, link)) {
    }
    return true;
  }

  size_t size() const { return size_; }

  // The waiting messages, oldest first.
  std::vector<T> TakeAll() {
    Link* oldest = nullptr;
    for (Link* link = newest_.exchange(nullptr); link != nullptr;) {
      Link* next = std::exchange(link->older, oldest);
      oldest = std::exchange(link, next);
    }
    // The links now point the other way.
    std::vector<T> messages;
    while (oldest != nullptr) {
      const std::unique_ptr<Link> link(std::exchange(oldest, oldest->older));
      messages.push_back(std::move(link->message));
    }
    size_.fetch_sub(messages.size());
    return messages;
  }

 private:
  struct Link {
    T message;
    Link* older;
  };

  const size_t capacity_;
  std::atomic<size_t> size_ = 0;
  std::atomic<Link*> newest_ = nullptr;
};

}  // namespace nodefit
