#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "extender/control/controller.h"
#include "extender/decision/verdicts/decider.h"
#include "extender/io/system/failure_monitor.h"
#include "extender/io/system/pacing.h"
#include "extender/scheduler/wake_queue.h"

namespace nodefit::scheduler {

// Has the scheduler try again with the Pods that nodefit turned away, by patching an annotation:
// a finished look-up or a changed NodeFeature is no event to the scheduler. Thread-safe, and no
// public method takes a lock.
//
// Its work is three kinds of task, so that a slow one holds up no other:
//
//   The planner owns all state, and hears of everything through an inbox. It never decides on a Pod
//   and never calls the API server, so it answers at once.
//   The reviewer decides again on batches of waiting Pods after the cluster, an image or the config
//   has changed. A Pod that waits for a look-up needs no review: the look-up's end wakes it.
//   Senders make the patches.
class Waker : public control::Controller {
 public:
  static constexpr size_t kMaxPods = 50'000;

  explicit Waker(const control::Context& context);

  // Starts the Pod's look-ups before the scheduler asks, and takes up one that an earlier process
  // may have left waiting. Unlike the other methods, it may take a lock.
  void Pending(const control::PendingPod& pending) override;
  void NoLongerPending(const std::string& uid, const doc::Value& /*last_seen*/) override {
    Forget(uid);
  }

  // Filter passed none of the `offered` nodes.
  void Rejected(const decision::Pod& pod, const decision::Decision& decision,
                const cluster::View& view, size_t offered);
  void Forget(const std::string& uid);
  // Calls `answer` on another thread with WakePlan::MayPreempt(), which reflects all earlier calls.
  void AskMayPreempt(const std::string& uid, const matcher::Bitmap& candidates,
                     std::function<void(bool)> answer);

 private:
  using PodPtr = std::shared_ptr<const decision::Pod>;
  using Message = std::function<void()>;

  struct Waiting {
    PodPtr pod;  // A new object at each rejection, which tells a review that it is out of date.
    WakePlan plan;
    std::string config;        // The fingerprint of the config that its outlook is from.
    uint64_t reviewed_in = 0;  // The value of `epoch_` at its last review.
    bool waits_for_look_up = false;
    bool subscribed = false;  // Whether the end of its look-ups will be reported.
  };

  // All that a review's result depends on.
  struct Circumstances {
    bool operator==(const Circumstances& other) const = default;

    cluster::ViewPtr view;
    uint64_t images = 0;
    uint64_t slow_lane = 0;
  };

  // Has the planner run `message` soon.
  void Tell(Message message);

  // Only the planner calls these.
  absl::Duration Reconcile() override;
  Waiting* Find(const std::string& uid);
  Waiting* FindOrAdd(const std::string& uid);
  void Drop(const std::string& uid);
  void Reschedule(const Waiting& entry);
  void AwaitLookUps(Waiting& entry, const std::vector<images::ImageKey>& keys);
  void NoteCircumstances(absl::Time now);
  // Has the Pods reviewed no later than at that time of the wall clock.
  void ReviewBy(absl::Time time);
  // These two return when they may have more to do.
  absl::Time StartReview(absl::Time now);
  absl::Time SendDueWakes(absl::Time now);

  // These run in lanes of their own.
  void Review(const std::vector<PodPtr>& pods, uint64_t epoch);
  void Send(const PodPtr& pod, WakeCause cause);

  const control::Context context_;
  control::WorkQueue::Lane& reviewer_lane_;
  control::WorkQueue::Lane& sender_lane_;
  std::array<metrics::Counter*, kWakeCauseNames.size()> wakes_;
  metrics::Counter& failures_;
  metrics::Counter& turned_away_;
  metrics::Gauge& waiting_count_;
  Inbox<Message> inbox_;
  std::atomic<bool> some_pod_waits_ = false;

  // The planner's own.
  absl::flat_hash_map<std::string, Waiting> waiting_;  // By uid.
  WakeQueue wake_queue_;
  TokenBucket rate_{1, 1};
  int sending_ = 0;
  uint64_t sent_ = 0;
  FailureMonitor send_failures_;
  Circumstances circumstances_;
  uint64_t epoch_ = 1;  // Rises when every waiting Pod is due for a review.
  absl::Time next_forced_epoch_;
  bool some_unreviewed_ = false;
  std::vector<std::string> to_review_;  // The rest of the present pass over them.
  bool reviewing_ = false;
  absl::Time pass_started_;
  absl::Time next_pass_;

  // The reviewer's own.
  decision::Decider decider_;
};

}  // namespace nodefit::scheduler
