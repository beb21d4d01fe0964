#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/string_view.h"
#include "matcher/base/digest.h"
#include "matcher/base/mutex.h"

namespace nodefit {

// Finds what was made from a text, for as long as somebody else holds it. Of the text it keeps only
// a digest. Thread-safe.
template <typename T>
class WeakTable {
 public:
  // Null if there is none.
  std::shared_ptr<const T> Find(absl::string_view text) {
    const Key key = KeyOf(text);
    const MutexLock lock(mutex_);
    const auto found = values_.find(key);
    return found != values_.end() ? found->second.lock() : nullptr;
  }

  std::shared_ptr<const T> Keep(absl::string_view text, std::shared_ptr<const T> value) {
    const Key key = KeyOf(text);
    const MutexLock lock(mutex_);
    if (values_.size() >= sweep_at_) {
      absl::erase_if(values_, [](const auto& each) { return each.second.expired(); });
      sweep_at_ = std::max(kFirstSweep, 2 * values_.size());
    }
    values_[key] = value;
    return value;
  }

 private:
  using Key = std::array<char, 32>;
  static constexpr size_t kFirstSweep = 256;

  static Key KeyOf(absl::string_view text) {
    Key key;
    absl::HexStringToBytes(Sha256(text)).copy(key.data(), key.size());
    return key;
  }

  Mutex mutex_;
  absl::flat_hash_map<Key, std::weak_ptr<const T>> values_ ABSL_GUARDED_BY(mutex_);
  size_t sweep_at_ ABSL_GUARDED_BY(mutex_) = kFirstSweep;
};

}  // namespace nodefit
