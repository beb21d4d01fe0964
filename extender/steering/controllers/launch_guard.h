#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "extender/steering/controllers/context.h"
#include "extender/steering/model/steered_pod.h"

namespace nodefit::steering {

// Keeps Karpenter from launching nodes without end for a pending Pod.
//
// Karpenter launches the cheapest type that the Pod's affinity admits. If that node is labelled
// unfit, it launches the same again, and the affinity cannot be changed. So the Pod is evicted, and
// its replacement rules the type out. A Pod that cannot be replaced is let onto the next such node,
// where it would have gone without nodefit. Thread-safe.
class LaunchGuard : public control::Controller {
 public:
  // A Pod that is still there this long after a node was closed to it is not going to be replaced.
  static constexpr absl::Duration kLongestReplacement = absl::Minutes(1);

  explicit LaunchGuard(const Context& context);

  void Pending(const control::PendingPod& pending) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

  // Whether a Pod must be let onto the node, which is about to get that unfit label. It is told so.
  bool KeepsOpen(const matcher::Node& node, const std::string& label, const config::Config& config);
  // Sent when a Pod no longer waits.
  Signal& changed() { return changed_; }

 private:
  struct Waiting {
    std::shared_ptr<const SteeredPod> pod;
    std::set<std::string> labels;
    absl::Time first_closing = absl::InfiniteFuture();  // Of a new node to it, by the wall clock.
    absl::Time next_eviction = absl::InfinitePast();
  };

  absl::Duration Reconcile() override;
  // Null if it no longer waits.
  std::shared_ptr<const SteeredPod> Find(const std::string& uid);
  void Evict(const std::string& uid, const std::string& cause);

  const Context context_;
  control::WorkQueue::Lane& eviction_lane_;
  Signal changed_;
  Mutex mutex_;
  std::map<std::string, Waiting> waiting_ ABSL_GUARDED_BY(mutex_);  // By uid.
};

}  // namespace nodefit::steering
