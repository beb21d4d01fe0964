#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "extender/policy/decision.h"
#include "matcher/index/bitmap.h"

namespace nodefit::pods {

// How many feasible nodes kube-scheduler collects before it calls an extender.
// `percentage` is its percentageOfNodesToScore.
size_t SampleSize(size_t nodes, int64_t percentage);

// What a Pod could get at one moment.
struct Prospect {
  static Prospect Of(const policy::Decision& decision);

  matcher::Bitmap passing;
  std::optional<policy::Reason> hold;
  bool provisional = false;
};

enum class WakeCause : uint8_t {
  kLookup,
  kNode,
  kSample,
  kStartup,
  kConfig,
  kUnanswered,
  kEviction
};

// When to wake one rejected Pod. It reads no clock and makes no call. Thread-compatible.
//
// The scheduler offers a window of the nodes that moves on with each attempt. If fitting nodes
// were outside it, the Pod is woken for a bounded round of sweeps. Nothing but a change, or an
// attempt that the scheduler makes by itself, starts another round.
class WakePlan {
 public:
  static constexpr int kSweepsPerRound = 5;

  // For a Pod that was left waiting before this process started: one wake, once it is decided.
  static WakePlan LeftWaiting(absl::Time now);

  // `windows` is how many offers of this size cover the cluster; 0 if it was no sample.
  void Rejected(Prospect prospect, size_t windows, absl::Time now);
  // Compares with what the Pod could get when it was last looked at.
  void Review(Prospect prospect, absl::Time now);
  void ConfigChanged(absl::Time now) { Schedule(WakeCause::kConfig, now); }

  // The Pod could get `candidates` by evicting. Returns false while a free node may yet be found.
  bool MayPreempt(const matcher::Bitmap& candidates);

  // The scheduler was told that the Pod may evict.
  void Evicting(absl::Time now);

  absl::Time due() const { return due_; }
  WakeCause cause() const { return cause_; }
  // The wake that was due is being sent.
  void Waking(absl::Time now);
  void WakeFailed(absl::Time now);
  // Whether nothing more will be done for the Pod, unless it is rejected again.
  bool Finished(absl::Time now) const;

 private:
  void Schedule(WakeCause cause, absl::Time when);
  void ScheduleForChange(WakeCause cause, absl::Time now);
  void NoteGain();
  void ContinueSweeps(size_t windows, bool solicited, absl::Time now);

  Prospect prospect_;
  absl::Time due_ = absl::InfiniteFuture();
  WakeCause cause_ = WakeCause::kNode;
  absl::Time last_rejected_ = absl::InfinitePast();
  bool left_waiting_ = false;
  int unanswered_ = 0;
  int failures_ = 0;
  int evictions_ = 0;
  int changes_ = 0;
  absl::Time last_change_ = absl::InfinitePast();

  size_t tries_ = 0;  // In this round.
  bool sweeping_ = false;
  bool round_over_ = false;
  bool gained_in_round_ = false;
  int rounds_ = 0;
  absl::Time next_round_;
  matcher::Bitmap seen_full_;
  bool withheld_preemption_ = false;
};

}  // namespace nodefit::pods
