#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "extender/steering/model/labels.h"
#include "matcher/base/mutex.h"

namespace nodefit::steering {

// Some kubelets check a new Pod against their cached Node, and fail it for a label that has not
// reached them. They ignore a NoSchedule taint, and schedulers do not. So a patch that opens a node
// to a waiting Pod also taints it for a moment. Thread-safe.
class Settler {
 public:
  // No Pod is to be bound on a label that is newer than this.
  static constexpr absl::Duration kKubeletLag = absl::Milliseconds(250);

  // While this lives, a Pod may be bound as soon as one of those labels comes or goes.
  using Claim = std::vector<std::shared_ptr<const void>>;
  Claim Await(const std::set<std::string>& labels);

  // The patch to send in place of `change`.
  NodeChange Guard(const std::string& node, NodeChange change);
  // Keeps `change` from lifting the taint too soon after such a patch, and returns when it may.
  absl::Time Delay(const std::string& node, NodeChange& change, absl::Time now);

 private:
  Mutex mutex_;
  std::map<std::string, std::weak_ptr<const void>> awaited_ ABSL_GUARDED_BY(mutex_);
  // It is InfiniteFuture() until the watch has shown the patch.
  std::map<std::string, absl::Time> tainted_until_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::steering
