#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "absl/time/time.h"
#include "extender/io/system/semaphore.h"

namespace nodefit {

// A thread that repeats a step until it is stopped. Make it the last member of its owner, so that
// it ends before what the step uses. Thread-safe, except for Start() and Stop().
class Loop {
 public:
  Loop() = default;
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() { Stop(); }

  // `step` returns how long to rest before it runs again.
  void Start(std::function<absl::Duration()> step);
  // Ends the present or the next rest early. Takes no lock.
  void Nudge();
  // Sets stopping() without waiting, so that several loops can wind down side by side.
  void RequestStop();
  // Waits for the step to return.
  void Stop();

  // For a step to abandon long calls by.
  const std::atomic<bool>& stopping() const { return stopping_; }

 private:
  Semaphore wake_;
  std::atomic<bool> nudged_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace nodefit
