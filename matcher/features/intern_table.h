#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "matcher/base/mutex.h"

namespace nodefit::matcher {

// Holds one object for each distinct value, for as long as somebody refers to it. Thread-safe.
template <typename T>
class InternTable : public std::enable_shared_from_this<InternTable<T>> {
 public:
  // `make` gives a value equal to `wanted`. It is called, under this table's lock, if none is held.
  std::shared_ptr<const T> Intern(const T& wanted, absl::FunctionRef<T()> make) {
    const MutexLock lock(mutex_);
    if (const auto found = values_.find(&wanted); found != values_.end()) {
      if (std::shared_ptr<const T> existing = found->second.lock()) return existing;
      values_.erase(found);
    }
    const auto entry = std::make_shared<Entry>(make(), this->shared_from_this());
    std::shared_ptr<const T> added(entry, &entry->value);
    values_.emplace(added.get(), added);
    ++alive_;
    return added;
  }

  size_t size() const { return alive_; }

 private:
  struct Entry {
    Entry(T given, std::shared_ptr<InternTable> owner)
        : value(std::move(given)), table(std::move(owner)) {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { table->Release(&value); }

    T value;
    std::shared_ptr<InternTable> table;
  };
  struct ContentHash {
    size_t operator()(const T* value) const { return value->hash(); }
  };
  struct ContentEqual {
    bool operator()(const T* a, const T* b) const { return a == b || *a == *b; }
  };

  void Release(const T* value) {
    const MutexLock lock(mutex_);
    // Intern() may have replaced this value with an equal one while it was dying.
    const auto found = values_.find(value);
    if (found != values_.end() && found->first == value) values_.erase(found);
    --alive_;
  }

  Mutex mutex_;
  absl::flat_hash_map<const T*, std::weak_ptr<const T>, ContentHash, ContentEqual> values_
      ABSL_GUARDED_BY(mutex_);
  std::atomic<size_t> alive_ = 0;
};

}  // namespace nodefit::matcher
