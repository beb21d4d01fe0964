#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "extender/cluster/listing.h"
#include "extender/io/kube/reflector.h"
#include "matcher/base/mutex.h"

namespace nodefit::cluster {

struct StoreHooks {
  std::function<void()> on_change;
  // A 403 or 404 counts as an answer only if this holds when the list begins, since an API server
  // that is starting gives those too.
  std::function<bool()> server_is_up;
};

// Keeps a Reflector's objects in a Set, which has a member `listing`. The resource and the right to
// read it are optional. Thread-compatible, except that any thread may call Latest().
template <typename Set>
class OptionalStore : public kube::Store {
 public:
  explicit OptionalStore(StoreHooks hooks) : hooks_(std::move(hooks)) {
    current_.listing = Listing::kAwaited;
  }

  // It is the same pointer for as long as nothing changes.
  std::shared_ptr<const Set> Latest() {
    const MutexLock lock(mutex_);
    if (latest_ == nullptr) latest_ = std::make_shared<const Set>(current_);
    return latest_;
  }

  void BeginList() override {
    listed_ = {};
    server_was_up_ = hooks_.server_is_up();
  }

  void AddListed(absl::string_view json) override { Change(listed_, json, /*deleted=*/false); }

  void CommitList() override {
    has_list_ = true;
    const MutexLock lock(mutex_);
    current_ = std::exchange(listed_, {});
    Changed();
  }

  void Apply(absl::string_view json, bool deleted) override {
    const MutexLock lock(mutex_);
    if (Change(current_, json, deleted)) Changed();
  }

  // What was listed stays through any failure. Losing the right after a list is a fault.
  bool DoesWithout(const absl::Status& failure) override {
    const bool missing = absl::IsNotFound(failure);
    if (has_list_) return missing;
    if (!missing && !absl::IsPermissionDenied(failure)) return false;
    const Listing listing = missing ? Listing::kMissing : Listing::kForbidden;
    const MutexLock lock(mutex_);
    if (server_was_up_ && std::exchange(current_.listing, listing) != listing) Changed();
    return true;
  }

 private:
  // Returns whether `set` may have changed.
  virtual bool Change(Set& set, absl::string_view json, bool deleted) = 0;

  void Changed() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    latest_ = nullptr;
    hooks_.on_change();
  }

  const StoreHooks hooks_;
  Set listed_;  // In the list that is under way.
  bool has_list_ = false;
  bool server_was_up_ = false;
  Mutex mutex_;
  Set current_ ABSL_GUARDED_BY(mutex_);
  // A copy of `current_`, or null if that has changed since.
  std::shared_ptr<const Set> latest_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::cluster
