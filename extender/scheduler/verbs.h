#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "extender/decision/verdicts/decider.h"
#include "extender/decision/verdicts/decision_metrics.h"
#include "extender/io/metrics/limits.h"
#include "extender/scheduler/replica_memo.h"
#include "extender/scheduler/request.h"

namespace nodefit::scheduler {

// Hears what became of Pods. Called on the request path, so it must not block.
class Observer {
 public:
  virtual ~Observer() = default;

  // Asked when look-ups are running. Returns true if it has put the call off, to be repeated.
  virtual bool PutOffFilter(const decision::Decision& /*decision*/) { return false; }
  virtual bool PutOffPreempt(const decision::Decision& /*decision*/) { return false; }
  // Filter has passed `passed` of the `offered` nodes.
  virtual void Filtered(const decision::Pod& /*pod*/, const decision::Decision& /*decision*/,
                        const cluster::View& /*view*/, size_t /*offered*/, size_t /*passed*/) {}
  // Preempt has passed none of its candidates.
  virtual void PreemptRefused(const decision::Pod& /*pod*/, const decision::Decision& /*decision*/,
                              matcher::Slot /*first_candidate*/) {}
  // Whether the Pod may evict from `candidates`, which fit it, or should look for a free node.
  // Nothing if the call has been put off.
  virtual std::optional<bool> MayPreempt(const decision::Pod& /*pod*/,
                                         const matcher::Bitmap& /*candidates*/) {
    return true;
  }
};

// Answers kube-scheduler. Each verb replaces `reply`, unless the observer puts the call off, and
// fails only on a malformed body. Thread-compatible: each worker has its own.
class Verbs {
 public:
  Verbs(images::ImageSource& images, decision::SlowLane* slow_lane, Observer& observer,
        metrics::Registry& registry)
      : images_(images),
        decider_(slow_lane),
        memo_(decider_, images),
        observer_(observer),
        metrics_(registry),
        unused_pull_secrets_(metrics::LimitsReached(registry, "pull_secrets")) {}

  absl::Status Filter(absl::string_view body, const cluster::View& view, std::string& reply);
  absl::Status Prioritize(absl::string_view body, const cluster::View& view, std::string& reply);
  absl::Status Preempt(absl::string_view body, const cluster::View& view, std::string& reply);

  // Frees the buffers that calls reuse, after one of unusual size.
  void ReleaseBuffers();
  // Lets go of what is kept of earlier views.
  void Follow(const cluster::View& view) { memo_.Follow(view); }

  const ReplicaMemo& memo() const { return memo_; }

 private:
  const doc::Selection& PodFields(const cluster::View& view);
  // Parses `body` into request_.
  absl::StatusOr<ReplicaMemo::Ruling*> RuleOn(absl::string_view body, const cluster::View& view,
                                              bool being_placed);
  decision::Decision Decide(const decision::Pod& pod, const cluster::View& view);
  void CountDecision(const decision::Pod& pod);

  images::ImageSource& images_;
  decision::Decider decider_;
  ReplicaMemo memo_;
  Observer& observer_;
  decision::DecisionMetrics metrics_;
  metrics::Counter& unused_pull_secrets_;
  doc::Selection pod_fields_;
  std::weak_ptr<const config::Config> config_of_fields_;
  NodesRequest request_;
  std::vector<matcher::Slot> slots_;  // Of the request's nodes.
  std::vector<uint32_t> passing_;     // Positions among them.
  std::vector<uint8_t> scores_;
};

}  // namespace nodefit::scheduler
