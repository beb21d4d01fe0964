#pragma once

#include <atomic>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "matcher/base/mutex.h"

namespace nodefit {

template <typename T>
class InternTable;

// Like a shared_ptr, at half the size. A node holds some fifty of them.
template <typename T>
using InternedPtr = boost::intrusive_ptr<const T>;

// The base of a T that an InternedPtr can hold, in an InternTable or outside of any.
template <typename T>
class Internable {
 public:
  // REQUIRES: equal values have equal hashes.
  explicit Internable(size_t hash = 0) : hash_(static_cast<uint32_t>(hash)) {}
  // A copy is nobody's yet.
  Internable(const Internable& other) noexcept : hash_(other.hash_) {}
  Internable& operator=(const Internable&) = delete;

  size_t hash() const { return hash_; }

 protected:
  ~Internable() = default;
  void set_hash(size_t hash) { hash_ = static_cast<uint32_t>(hash); }

 private:
  friend class InternTable<T>;

  // NOLINTBEGIN(readability-identifier-naming): Boost calls them by these names.
  friend void intrusive_ptr_add_ref(const Internable* value) {
    value->references_.fetch_add(1, std::memory_order_relaxed);
  }
  friend void intrusive_ptr_release(const Internable* value) {
    if (value->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) value->Destroy();
  }
  // NOLINTEND(readability-identifier-naming)

  [[gnu::noinline]] void Destroy() const {
    const T* whole = static_cast<const T*>(this);
    if (table_ != nullptr) table_->Forget(whole);
    delete whole;
  }

  // False if its last reference has gone, and it is about to be destroyed.
  bool AddReferenceIfAlive() const {
    uint32_t count = references_.load(std::memory_order_relaxed);
    while (count != 0 && !references_.compare_exchange_weak(count, count + 1)) {
    }
    return count != 0;
  }

  mutable std::atomic<uint32_t> references_ = 0;
  uint32_t hash_;
  boost::intrusive_ptr<InternTable<T>> table_;
};

// An object that is in no table.
template <typename T>
InternedPtr<T> MakeUnshared(T value) {
  return new T(std::move(value));
}

// Holds one object for each distinct value, for as long as somebody refers to it. The table lasts
// as long as they do. Thread-safe.
template <typename T>
class InternTable : public boost::intrusive_ref_counter<InternTable<T>> {
 public:
  using Ptr = boost::intrusive_ptr<InternTable>;

  static Ptr Create() { return new InternTable(); }

  // `make` gives a value equal to `wanted`. It is called, under this table's lock, if none is held.
  InternedPtr<T> Intern(const T& wanted, absl::FunctionRef<T()> make) {
    const MutexLock lock(mutex_);
    if (const auto found = values_.find(&wanted); found != values_.end()) {
      if ((*found)->AddReferenceIfAlive()) return {*found, /*add_ref=*/false};
      values_.erase(found);
    }
    T* added = new T(make());
    added->table_ = this;
    values_.insert(added);
    ++alive_;
    return added;
  }

  size_t size() const { return alive_; }

 private:
  friend class Internable<T>;

  struct ContentHash {
    size_t operator()(const T* value) const { return value->hash(); }
  };
  struct ContentEqual {
    bool operator()(const T* a, const T* b) const {
      return a == b || (a->hash() == b->hash() && *a == *b);
    }
  };

  InternTable() = default;

  void Forget(const T* value) {
    const MutexLock lock(mutex_);
    // Intern() may have replaced this value with an equal one while it was dying.
    const auto found = values_.find(value);
    if (found != values_.end() && *found == value) values_.erase(found);
    --alive_;
  }

  Mutex mutex_;
  absl::flat_hash_set<const T*, ContentHash, ContentEqual> values_ ABSL_GUARDED_BY(mutex_);
  std::atomic<size_t> alive_ = 0;
};

}  // namespace nodefit
