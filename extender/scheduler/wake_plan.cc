#include "extender/scheduler/wake_plan.h"

#include <algorithm>
#include <utility>

#include "extender/io/system/pacing.h"

namespace nodefit::scheduler {
namespace {

// Lets the scheduler put the Pod back in its queue first. The jitter keeps Pods that take turns
// from each seeing the same windows again and again.
absl::Duration BriefDelay() { return Jittered(absl::Milliseconds(40)); }

}  // namespace

size_t SampleSize(size_t nodes, int64_t percentage) {
  constexpr size_t kLeast = 100;
  if (percentage == 0) percentage = std::max<int64_t>(5, 50 - static_cast<int64_t>(nodes / 125));
  return std::min(nodes, std::max(kLeast, nodes * percentage / 100));
}

WakePlan WakePlan::LeftWaiting(absl::Time now) {
  WakePlan plan;
  plan.left_waiting_ = true;
  plan.outlook_.provisional = true;
  plan.last_rejected_ = now;
  return plan;
}

void WakePlan::Schedule(WakeCause cause, absl::Time when) {
  if (when >= due_) return;
  due_ = when;
  cause_ = cause;
}

// The first few changes wake at once. After that a flapping node gets ever longer delays.
void WakePlan::ScheduleForChange(WakeCause cause, absl::Time now) {
  constexpr int kPromptChanges = 5;
  if (now - last_change_ > absl::Minutes(5)) changes_ = 0;
  last_change_ = now;
  changes_ = std::min(changes_ + 1, 100);
  const absl::Duration delay =
      changes_ <= kPromptChanges
          ? BriefDelay()
          : Backoff(changes_ - kPromptChanges, absl::Seconds(1), absl::Minutes(1));
  Schedule(cause, now + delay);
}

// A round that is under way is not begun anew, or a flapping node would keep it from ever ending
// and so from ever letting the Pod evict.
void WakePlan::NoteGain() {
  if (std::exchange(round_over_, false)) tries_ = 0;
  gained_in_round_ = tries_ != 0;
}

void WakePlan::Rejected(Outlook outlook, size_t windows, absl::Time now) {
  // The scheduler often retries once straight away, which says nothing new.
  const bool solicited = unanswered_ > 0 || now - last_rejected_ < absl::Seconds(2);
  if (matcher::HasMore(outlook.passing, outlook_.passing)) NoteGain();
  const bool held = outlook.hold == matcher::Reason::kLookupPending ||
                    outlook.hold == matcher::Reason::kExamining;
  just_held_until_ = held ? now + absl::Seconds(4) : absl::InfinitePast();  // Preempt waits 3 s.
  look_up_ended_ = false;
  outlook_ = std::move(outlook);
  last_rejected_ = now;
  left_waiting_ = false;
  unanswered_ = 0;
  failures_ = 0;
  // This attempt has seen all that a scheduled wake was for, unless that begins a round.
  if (!round_over_ || cause_ != WakeCause::kSample) due_ = absl::InfiniteFuture();
  sweeping_ = false;
  if (windows > 1 && matcher::HasMore(outlook_.passing, {}))
    ContinueSweeps(windows, solicited, now);
}

void WakePlan::ContinueSweeps(size_t windows, bool solicited, absl::Time now) {
  if (round_over_) {
    // Something moved in the cluster, so a fitting node may have room now.
    if (!solicited) Schedule(WakeCause::kSample, std::max(now + BriefDelay(), next_round_));
    return;
  }
  if (tries_ == 0) {
    seen_full_.clear();
    withheld_preemption_ = false;
  }
  const size_t round = kSweepsPerRound * windows;
  sweeping_ = ++tries_ <= round;
  // A candidate for eviction that was withheld must get the chance to be offered again.
  if (sweeping_ || (withheld_preemption_ && tries_ <= 2 * round)) {
    return Schedule(WakeCause::kSample, now + BriefDelay());
  }
  round_over_ = true;
  rounds_ = std::min(rounds_ + 1, 100);
  next_round_ = now + Backoff(rounds_, absl::Seconds(10), absl::Minutes(10));
  if (std::exchange(gained_in_round_, false)) Schedule(WakeCause::kSample, next_round_);
}

void WakePlan::LookUpEnded(absl::Time now) {
  ScheduleForChange(WakeCause::kLookup, now);
  look_up_ended_ = true;
  NoteGain();
}

void WakePlan::Review(Outlook outlook, absl::Time now, bool new_config) {
  const bool gained = matcher::HasMore(outlook.passing, outlook_.passing);
  // An unfinished review may lack nodes that the next will find, which must not count as a gain.
  if (outlook.provisional && (!gained || left_waiting_)) return;
  const bool decided = outlook_.provisional || outlook.hold != outlook_.hold;
  const bool new_requirements = outlook.requirements != outlook_.requirements;
  if (left_waiting_) {
    if (decided) Schedule(WakeCause::kStartup, now);
  } else if (gained || decided || outlook.inference != outlook_.inference ||
             ((new_config || new_requirements) && outlook.reason != outlook_.reason)) {
    // Even if no node fits: the Pod's status should give the real reason.
    WakeCause cause = decided ? WakeCause::kLookup : WakeCause::kNode;
    if (new_requirements) cause = WakeCause::kRequirement;
    ScheduleForChange(new_config ? WakeCause::kConfig : cause, now);
    NoteGain();
  }
  outlook_ = std::move(outlook);
}

WakeRank WakePlan::rank() const {
  if (look_up_ended_) return WakeRank::kAfterLookUp;
  return cause_ == WakeCause::kSample ? WakeRank::kSweep : WakeRank::kUsual;
}

bool WakePlan::MayPreempt(const matcher::Bitmap& candidates, absl::Time now) {
  // The free nodes that filter turned away may fit, and the Pod is about to be woken for them. A
  // later attempt that does not reach filter could not be woken, so this holds only once.
  if (now < std::exchange(just_held_until_, absl::InfinitePast())) return false;
  if (!sweeping_) return true;
  seen_full_.resize(std::max(seen_full_.size(), candidates.size()));
  for (size_t i = 0; i < candidates.size(); ++i) seen_full_[i] |= candidates[i];
  if (matcher::HasMore(outlook_.passing, seen_full_)) {
    withheld_preemption_ = true;
    return false;
  }
  return true;  // Every fitting node has proved to be full.
}

// Any event retries a Pod that an extender has rejected, the marking of its victim included. If the
// victim goes during that attempt, the scheduler misses it (kubernetes/kubernetes#141694).
void WakePlan::Evicting(absl::Time now) {
  constexpr int kMaxEvictions = 10;
  if (evictions_ == kMaxEvictions) return;
  ++evictions_;
  Schedule(WakeCause::kEviction, now + absl::Seconds(1));
}

void WakePlan::Waking(absl::Time now) {
  constexpr int kMaxUnanswered = 3;
  look_up_ended_ = false;
  just_held_until_ = absl::InfinitePast();
  if (cause_ == WakeCause::kSample && round_over_) {
    tries_ = 0;
    round_over_ = false;
  }
  due_ = absl::InfiniteFuture();
  // A wake that lands while the scheduler holds the Pod can be lost. 15 s outlasts its back-off.
  if (++unanswered_ < kMaxUnanswered && !left_waiting_) {
    Schedule(WakeCause::kUnanswered, now + absl::Seconds(15));
  } else {
    sweeping_ = false;
  }
}

void WakePlan::WakeFailed(WakeCause cause, absl::Time now) {
  constexpr int kMaxFailures = 20;
  unanswered_ = std::max(0, unanswered_ - 1);
  due_ = absl::InfiniteFuture();
  sweeping_ = false;
  if (++failures_ < kMaxFailures) {
    Schedule(cause, now + Backoff(failures_, absl::Milliseconds(500), absl::Seconds(15)));
  }
}

bool WakePlan::Finished(absl::Time now) const {
  if (due_ != absl::InfiniteFuture()) return false;
  // The scheduler retries every five minutes, so after thirty another replica has the Pod.
  return (left_waiting_ && unanswered_ > 0) || now - last_rejected_ > absl::Minutes(30);
}

}  // namespace nodefit::scheduler
