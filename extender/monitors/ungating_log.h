#pragma once

#include <string>

#include "absl/container/flat_hash_set.h"
#include "extender/cluster/source.h"
#include "extender/control/controller.h"

namespace nodefit::monitors {

// Keeps View::ungated. Kubernetes dates a Pod's wait from its creation even if it was gated, as in
// Kueue's queue, for most of that time. Its presumed needs would then lapse at its first setback.
class UngatingLog : public control::Controller {
 public:
  UngatingLog(const control::Context& context, cluster::Source& source)
      : Controller(context, {"ungatings"}), context_(context), source_(source) {}

  void Pending(const control::PendingPod& pending) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

 private:
  absl::Duration Reconcile() override { return kIdle; }

  const control::Context context_;
  cluster::Source& source_;
  // By uid. Only the watch uses these.
  absl::flat_hash_set<std::string> gated_;
  absl::flat_hash_set<std::string> logged_;
};

}  // namespace nodefit::monitors
