#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "extender/io/system/fair_queue.h"
#include "extender/scheduler/wake_plan.h"

namespace nodefit::scheduler {

// The order in which Pods are woken once their time has come. Thread-compatible.
//
// They go by rank, and within a rank namespaces take turns.
class WakeQueue {
 public:
  // Replaces what was set for the Pod. InfiniteFuture removes it.
  void Set(const std::string& uid, const std::string& ns, absl::Time due, WakeRank rank);
  void Remove(const std::string& uid) { Set(uid, "", absl::InfiniteFuture(), {}); }

  // Removes and returns the next Pod that is due; with `look_ups_only`, only one of the first rank.
  std::optional<std::string> Pop(absl::Time now, bool look_ups_only);

  // When the next Pod is due, of those that were not yet at the last Pop().
  absl::Time next_due() const {
    return timers_.empty() ? absl::InfiniteFuture() : timers_.begin()->first;
  }

 private:
  struct Wake {
    bool operator==(const Wake& other) const = default;

    std::string ns;
    absl::Time due;
    size_t rank;
  };

  absl::flat_hash_map<std::string, Wake> wakes_;  // By uid.
  std::set<std::pair<absl::Time, std::string>> timers_;
  // By rank, then by namespace. An item that no longer equals the Pod's wake is passed over.
  std::array<FairQueue<std::string, std::pair<std::string, Wake>>, 3> due_;
};

}  // namespace nodefit::scheduler
