#pragma once

#include <atomic>
#include <cstdint>
#include <set>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/time/time.h"
#include "extender/control/bound_pod_observer.h"
#include "extender/io/system/signal.h"
#include "matcher/base/mutex.h"

namespace nodefit::steering {

// The bound Pods that a restarted kubelet would kill if their node had a certain unfit label.
// Thread-safe.
class Residents : public control::BoundPodObserver {
 public:
  bool is_listed() const { return is_listed_; }
  // When the first such Pod on that node became healthy, or will, by the wall clock.
  absl::Time HealthyAt(const std::string& node, const std::string& label);
  // The nodes for which that may have changed since the last call. changed() tells of them.
  std::set<std::string> TakeChangedNodes();
  Signal& changed() { return changed_; }

  void BeginList() override { ++list_; }
  void EndList() override;
  void Put(const doc::Value& pod, bool deleted) override;

 private:
  // Uids and labels are hashed, since most Pods of a cluster may be here.
  struct Resident {
    absl::InlinedVector<size_t, 2> labels;
    absl::Time healthy_at;
    uint32_t list = 0;
  };

  Signal changed_;
  std::atomic<bool> is_listed_ = false;
  uint32_t list_ = 0;  // Only the watch uses it.
  Mutex mutex_;
  absl::flat_hash_map<std::string, absl::flat_hash_map<size_t, Resident>> by_node_
      ABSL_GUARDED_BY(mutex_);
  std::set<std::string> changed_nodes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::steering
