#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "extender/control/controller.h"
#include "extender/io/kube/watch.h"

namespace nodefit::control {

// Watches unscheduled Pods, and tells other controllers of them.
class PendingWatch : public Controller, private kube::Store {
 public:
  PendingWatch(const Context& context, std::vector<Controller*> observers);

 private:
  absl::Duration Reconcile() override;

  void BeginList() override { listed_.clear(); }
  void AddListed(absl::string_view json) override;
  void CommitList() override;
  void Apply(absl::string_view json, bool deleted) override;
  // Returns the Pod's uid.
  std::string Notice(absl::string_view json);
  void Forget(const std::string& uid, const doc::Value& last_seen);

  const Context context_;
  const std::vector<Controller*> observers_;
  bool watching_ = false;
  // Only the watch uses these.
  bool starting_ = true;
  absl::flat_hash_set<std::string> known_;
  absl::flat_hash_set<std::string> listed_;
  kube::Watch watch_;  // Last, so that it ends first.
};

}  // namespace nodefit::control
