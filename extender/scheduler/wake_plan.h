#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/time/time.h"
#include "extender/scheduler/outlook.h"
#include "matcher/index/bitmap.h"

namespace nodefit::scheduler {

// How many feasible nodes kube-scheduler collects before it calls an extender.
// `percentage` is its percentageOfNodesToScore.
size_t SampleSize(size_t nodes, int64_t percentage);

enum class WakeCause : uint8_t {
  kLookup,
  kNode,
  kSample,
  kStartup,
  kConfig,
  kUnanswered,
  kEviction,
  kRequirement
};

// For metric labels, in the order of the enum.
inline constexpr auto kWakeCauseNames = std::to_array(
    {"lookup", "node", "sample", "startup", "config", "unanswered", "eviction", "requirement"});

// Which wakes go first when several are due.
enum class WakeRank : uint8_t {
  kAfterLookUp,  // It may be an ordinary Pod, which only nodefit held back.
  kUsual,
  kSweep,  // These repeat, so they must not crowd others out.
};

// When to wake one rejected Pod. It reads no clock and makes no call. Thread-compatible.
//
// In a large cluster the scheduler offers only a sample of the nodes, a *window* that moves on with
// each attempt. The attempts that take it once across the cluster are a *sweep*. If the nodes that
// fit were all outside the window, the Pod is woken again and again for a *round* of five sweeps.
//
// A plan is in one of four states:
//
//   Asleep    due() is InfiniteFuture. A finished look-up, a review that finds another answer, or
//             an eviction makes it due.
//   Due       due() is a time. Waking() leads to Sent. Rejected() shows that the scheduler has
//             tried by itself, and leads to Asleep or Sweeping.
//   Sent      The scheduler has not tried yet. The wake is repeated twice, 15 s apart, and a wake
//             that could not be sent is repeated with back-off. Then the plan is Asleep.
//   Sweeping  A round is under way: each Rejected() makes the next wake due at once. Meanwhile the
//             Pod may not evict, until every node that fits has proved to be full.
//
// After a round the plan is Asleep. Another round begins only when a further node comes to fit or
// the scheduler tries by itself, and no sooner than a pause that doubles with each round.
class WakePlan {
 public:
  static constexpr int kSweepsPerRound = 5;

  // For a Pod that was left waiting before this process started: one wake, once it is decided.
  static WakePlan LeftWaiting(absl::Time now);

  // `windows` is how many offers of this size cover the cluster; 0 if it was no sample.
  void Rejected(Outlook outlook, size_t windows, absl::Time now);
  // The look-ups that the Pod was rejected for have ended.
  void LookUpEnded(absl::Time now);
  // Compares with what the Pod could get when it was last looked at. With a `new_config`, another
  // reason is cause enough, since whoever changed the config will read the Pod's status. The same
  // goes for a change of its requirements.
  void Review(Outlook outlook, absl::Time now, bool new_config = false);

  // The Pod could get `candidates` by evicting. Returns false while a free node may yet be found.
  bool MayPreempt(const matcher::Bitmap& candidates, absl::Time now);

  // The scheduler was told that the Pod may evict.
  void Evicting(absl::Time now);

  absl::Time due() const { return due_; }
  WakeCause cause() const { return cause_; }
  WakeRank rank() const;
  // The wake that was due is being sent.
  void Waking(absl::Time now);
  // The wake for `cause` could not be sent.
  void WakeFailed(WakeCause cause, absl::Time now);
  // Whether nothing more will be done for the Pod, unless it is rejected again.
  bool Finished(absl::Time now) const;

 private:
  void Schedule(WakeCause cause, absl::Time when);
  void ScheduleForChange(WakeCause cause, absl::Time now);
  void NoteGain();
  void ContinueSweeps(size_t windows, bool solicited, absl::Time now);

  Outlook outlook_;
  absl::Time due_ = absl::InfiniteFuture();
  WakeCause cause_ = WakeCause::kNode;
  absl::Time last_rejected_ = absl::InfinitePast();
  bool left_waiting_ = false;
  int unanswered_ = 0;  // Wakes sent since the last rejection.
  int failures_ = 0;    // Wakes that could not be sent since then.
  int evictions_ = 0;
  bool look_up_ended_ = false;  // Since the last rejection or wake.
  // Until when a preempt call belongs to an attempt in which filter held the Pod for a look-up.
  absl::Time just_held_until_ = absl::InfinitePast();

  int changes_ = 0;  // Of its outlook, each within five minutes of the one before.
  absl::Time last_change_ = absl::InfinitePast();

  size_t tries_ = 0;  // The scheduler's attempts in this round.
  bool sweeping_ = false;
  bool round_over_ = false;
  bool gained_in_round_ = false;  // A node came to fit, and earlier sweeps may have passed it.
  int rounds_ = 0;
  absl::Time next_round_;      // The earliest that another may begin.
  matcher::Bitmap seen_full_;  // The fitting nodes that were offered for eviction in this round.
  bool withheld_preemption_ = false;
};

}  // namespace nodefit::scheduler
