#pragma once

#include <atomic>
#include <cstddef>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "extender/controllers/events.h"
#include "extender/controllers/pending_watch.h"
#include "extender/policy/decider.h"

namespace nodefit::controllers {

// Warns, with an Event, each Pod that Audit mode has let go to a node that does not fit it,
// whichever scheduler bound it.
class BindingAuditor : public PendingPodObserver {
 public:
  static constexpr size_t kMaxUnaudited = 10'000;

  BindingAuditor(const Context& context, EventRecorder& events, policy::SlowLane& slow_lane);

  void Pending(const policy::Pod& pod, const doc::Value& object,
               const cluster::View& view) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

 private:
  // Returns false if it could not tell yet.
  bool Audit(const policy::Pod& pod);

  const Context context_;
  EventRecorder& events_;
  metrics::Counter& unfit_;
  metrics::Counter& given_up_;
  WorkQueue::Lane& lane_;
  absl::flat_hash_map<std::string, policy::Pod> pending_;  // By uid. Only the watch uses it.
  std::atomic<size_t> unaudited_ = 0;
  policy::Decider decider_;  // Only the lane uses it.
};

}  // namespace nodefit::controllers
