#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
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
  // Ordinary Pods mind the taint too, so few of a cluster's nodes have it at a time.
  static size_t MostTainted(size_t nodes) { return std::clamp<size_t>(nodes / 10, 1, 16); }

  // While this lives, a Pod may be bound as soon as one of those labels comes or goes.
  using Claim = std::vector<std::shared_ptr<const void>>;
  Claim Await(const std::set<std::string>& labels);

  // The patch to send in place of `change`. Nothing if it must wait for other nodes to settle.
  std::optional<NodeChange> Guard(const std::string& node, NodeChange change, size_t most_tainted,
                                  absl::Time now);
  // That patch has not been made.
  void NoteFailure(const std::string& node);
  // Keeps `change` from lifting the taint too soon after such a patch, and returns when it may.
  absl::Time Delay(const std::string& node, NodeChange& change, absl::Time now);

 private:
  struct Taint {
    absl::Time sent;
    absl::Time until = absl::InfiniteFuture();  // It is set once the watch has shown the patch.
  };

  Mutex mutex_;
  std::map<std::string, std::weak_ptr<const void>> awaited_ ABSL_GUARDED_BY(mutex_);
  size_t awaited_when_swept_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<std::string, Taint> taints_ ABSL_GUARDED_BY(mutex_);  // By node.
};

}  // namespace nodefit::steering
