#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "extender/base/loop.h"
#include "extender/controllers/waker.h"
#include "extender/kube/reflector.h"

namespace nodefit::controllers {

// Hears of each unscheduled Pod, on the watch's thread.
class PendingPodObserver {
 public:
  virtual ~PendingPodObserver() = default;

  // `pod` was read from `object`, which is new or has changed.
  virtual void Pending(const policy::Pod& pod, const doc::Value& object,
                       const cluster::View& view) = 0;
  // It is bound or gone. `last_seen` lacks the spec, and is null if the watch missed the change.
  virtual void NoLongerPending(const std::string& uid, const doc::Value& last_seen) = 0;
};

// Watches unscheduled Pods: starts their look-ups before the scheduler asks, finds at start-up
// those that an earlier process left waiting, and tells the Waker which are bound or gone.
// A watch blocks for as long as it lasts, so it has a thread and is no task of the work queue.
class PendingWatch : private kube::Store {
 public:
  // Null observers are left out.
  PendingWatch(const Context& context, Waker& waker, std::vector<PendingPodObserver*> observers);
  ~PendingWatch() override { loop_.Stop(); }

 private:
  void BeginList() override { listed_.clear(); }
  void AddListed(absl::string_view json) override;
  void CommitList() override;
  void Apply(absl::string_view json, bool deleted) override;
  // Returns the Pod's uid.
  std::string Notice(absl::string_view json);
  void Forget(const std::string& uid, const doc::Value& last_seen);

  const Context context_;
  Waker& waker_;
  std::vector<PendingPodObserver*> observers_;
  bool starting_ = true;
  absl::flat_hash_set<std::string> known_;
  absl::flat_hash_set<std::string> listed_;
  Loop loop_;
  kube::Reflector reflector_;
};

}  // namespace nodefit::controllers
