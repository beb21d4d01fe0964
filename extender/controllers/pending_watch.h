#pragma once

#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "extender/base/loop.h"
#include "extender/controllers/waker.h"
#include "extender/kube/reflector.h"

namespace nodefit::controllers {

// Watches unscheduled Pods: starts their look-ups before the scheduler asks, finds at start-up
// those that an earlier process left waiting, and tells the Waker which are bound or gone.
// A watch blocks for as long as it lasts, so it has a thread and is no task of the work queue.
class PendingWatch : private kube::Store {
 public:
  PendingWatch(const Context& context, Waker& waker);
  ~PendingWatch() override { loop_.Stop(); }

 private:
  void BeginList() override { listed_.clear(); }
  void AddListed(absl::string_view json) override;
  void CommitList() override;
  void Apply(absl::string_view json, bool deleted) override;
  // Returns the Pod's uid.
  std::string Notice(absl::string_view json);

  const Context context_;
  Waker& waker_;
  bool starting_ = true;
  absl::flat_hash_set<std::string> known_;
  absl::flat_hash_set<std::string> listed_;
  Loop loop_;
  kube::Reflector reflector_;
};

}  // namespace nodefit::controllers
