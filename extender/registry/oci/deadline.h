#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "absl/time/time.h"
#include "extender/io/system/pacing.h"

namespace nodefit::oci {

// When to give up on a look-up. Silence ends it, and slowness alone does not: each answer from a
// registry grants the same `patience` again, up to a fixed `limit`. Times are by SteadyNow().
// Thread-safe.
class Deadline {
 public:
  // A look-up that keeps getting answers may take this many times lookups.timeout in all.
  static constexpr int kPatiencesInAll = 6;

  explicit Deadline(absl::Duration patience)
      : Deadline(patience, SteadyNow() + kPatiencesInAll * patience, nullptr) {}

  // For downloads of any size: only silence ends it.
  static Deadline WithoutLimit(absl::Duration patience) {
    return {patience, absl::InfiniteFuture(), nullptr};
  }

  // An equal share of the time that is left, for the first of that many `hosts`, so that one which
  // hangs leaves time for the others. Its answers count for this deadline too.
  Deadline ShareAmong(int64_t hosts) {
    const absl::Time now = SteadyNow();
    return {(at() - now) / hosts, now + (limit_ - now) / hosts, this};
  }

  absl::Time started() const { return started_; }
  absl::Time at() const {
    return std::min(absl::FromUnixMicros(last_answer_micros_) + patience_, limit_);
  }

  void NoteAnswer() {
    last_answer_micros_ = absl::ToUnixMicros(SteadyNow());
    if (whole_ != nullptr) whole_->NoteAnswer();
  }

 private:
  Deadline(absl::Duration patience, absl::Time limit, Deadline* whole)
      : patience_(patience), limit_(limit), whole_(whole) {}

  const absl::Duration patience_;
  const absl::Time limit_;
  Deadline* const whole_;
  const absl::Time started_ = SteadyNow();
  std::atomic<int64_t> last_answer_micros_ = absl::ToUnixMicros(started_);
};

}  // namespace nodefit::oci
