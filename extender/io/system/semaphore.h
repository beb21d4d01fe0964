#pragma once

#include <semaphore.h>

#include <algorithm>
#include <ctime>

#include "absl/time/time.h"

namespace nodefit {

// Lets a thread sleep until another has work for it. Unlike a condition variable, it can be
// signalled without a lock. It carries no data: pass that through an Inbox or an atomic.
// (GCC 12's std::counting_semaphore can miss a signal.) Thread-safe.
class Semaphore {
 public:
  Semaphore() { sem_init(&semaphore_, 0, 0); }
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;
  ~Semaphore() { sem_destroy(&semaphore_); }

  // Ends one wait, now or later.
  void Signal() { sem_post(&semaphore_); }

  // May also return early for no reason.
  void WaitFor(absl::Duration longest) {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    const timespec end =
        absl::ToTimespec(absl::DurationFromTimespec(now) +
                         std::clamp(longest, absl::ZeroDuration(), absl::Hours(24)));
    sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &end);
  }

 private:
  sem_t semaphore_;
};

}  // namespace nodefit
