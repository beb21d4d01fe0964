#pragma once

#include <string>

#include "absl/container/flat_hash_set.h"
#include "extender/base/loop.h"
#include "extender/kube/reflector.h"
#include "extender/pods/waker.h"

namespace nodefit::pods {

// Watches unscheduled Pods: starts their look-ups before the scheduler asks, finds at start-up
// those that an earlier process left waiting, and tells the Waker which are bound or gone.
class PendingWatch : private kube::Store {
 public:
  PendingWatch(kube::ApiClient& api, Published<cluster::View>& views, images::ImageSource& images,
               Waker& waker, metrics::Registry& registry);
  ~PendingWatch() override { loop_.Stop(); }

 private:
  void BeginList() override { listed_.clear(); }
  void AddListed(absl::string_view json) override;
  void CommitList() override;
  void Apply(absl::string_view json, bool deleted) override;
  // Returns the Pod's uid.
  std::string Notice(absl::string_view json);

  Published<cluster::View>& views_;
  images::ImageSource& images_;
  Waker& waker_;
  bool starting_ = true;
  absl::flat_hash_set<std::string> known_;
  absl::flat_hash_set<std::string> listed_;
  Loop loop_;
  kube::Reflector reflector_;
};

}  // namespace nodefit::pods
