#include "extender/io/system/loop.h"

#include <utility>

#include "extender/io/system/pacing.h"

namespace nodefit {

void Loop::Start(std::function<absl::Duration()> step) {
  thread_ = std::thread([this, step = std::move(step)] {
    while (!stopping_) {
      const absl::Duration rest = step();
      const absl::Time end = SteadyNow() + rest;
      while (!nudged_.exchange(false) && SteadyNow() < end) wake_.WaitFor(end - SteadyNow());
    }
  });
}

void Loop::Nudge() {
  if (!nudged_.exchange(true)) wake_.Signal();
}

void Loop::RequestStop() {
  stopping_ = true;
  Nudge();
}

void Loop::Stop() {
  RequestStop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace nodefit
