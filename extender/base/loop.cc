#include "extender/base/loop.h"

#include <algorithm>

namespace nodefit {

void Loop::Start(std::function<absl::Duration()> step) {
  thread_ = std::thread([this, step = std::move(step)] {
    while (!stopping_) {
      const absl::Duration rest = std::clamp(step(), absl::ZeroDuration(), absl::Hours(24));
      std::unique_lock lock(mutex_);
      wake_.wait_for(lock, absl::ToChronoMicroseconds(rest), [&] { return nudged_ || stopping_; });
      nudged_ = false;
    }
  });
}

void Loop::Nudge() {
  const std::lock_guard lock(mutex_);
  nudged_ = true;
  wake_.notify_one();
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
