#include "extender/scheduler/wake_queue.h"

#include <algorithm>

namespace nodefit::scheduler {

void WakeQueue::Set(const std::string& uid, const std::string& ns, absl::Time due, WakeRank rank) {
  Wake wake{ns, due, static_cast<size_t>(rank)};
  if (const auto old = wakes_.find(uid); old != wakes_.end()) {
    if (old->second == wake) return;
    timers_.erase({old->second.due, uid});
    wakes_.erase(old);
  }
  if (due == absl::InfiniteFuture()) return;
  timers_.emplace(due, uid);
  wakes_.emplace(uid, std::move(wake));
}

std::optional<std::string> WakeQueue::Pop(absl::Time now, bool look_ups_only) {
  while (next_due() <= now) {
    const std::string uid = timers_.extract(timers_.begin()).value().second;
    const Wake& wake = wakes_.at(uid);
    due_[wake.rank].Push(wake.ns, {uid, wake});
  }
  for (size_t rank = 0; rank < (look_ups_only ? 1 : due_.size()); ++rank) {
    while (const auto item = due_[rank].Pop()) {
      const auto found = wakes_.find(item->first);
      if (found == wakes_.end() || found->second != item->second) continue;
      Remove(item->first);
      return item->first;
    }
  }
  return std::nullopt;
}

}  // namespace nodefit::scheduler
