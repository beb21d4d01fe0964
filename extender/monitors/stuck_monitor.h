#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "extender/control/controller.h"
#include "extender/decision/eligibility/placement.h"
#include "extender/decision/verdicts/decider.h"
#include "matcher/base/mutex.h"

namespace nodefit::monitors {

// Counts the pending Pods that fit nowhere, by namespace and by what the nodes lack, and how long
// that has lasted. See workloads::Assessment::IsStuck(). It also tells a Pod when the extender's
// rejections have made its topology spread impossible.
class StuckMonitor : public control::Controller {
 public:
  // Past this many pairs of labels, the smallest groups are counted together as "other".
  static constexpr size_t kMaxGroups = 200;

  explicit StuckMonitor(const control::Context& context);

  void Pending(const control::PendingPod& pending) override;
  void NoLongerPending(const std::string& uid, const doc::Value& last_seen) override;

 private:
  struct Unscheduled {
    decision::Pod pod;
    decision::Placement placement;
    bool is_held_by_spread;  // The scheduler says so, and the Pod is not steered.
  };
  struct Stuck {
    std::string lack;
    absl::Time since;
  };
  struct Group {
    size_t pods = 0;
    absl::Time since = absl::InfiniteFuture();
  };
  // By namespace and lack.
  using Groups = std::map<std::pair<std::string, std::string>, Group>;

  absl::Duration Reconcile() override;
  static Groups Bounded(Groups groups);

  void WarnOfSpread(const Unscheduled& waiting, const decision::Decision& decision,
                    const cluster::View& view);

  const control::Context context_;
  Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<const Unscheduled>> pods_
      ABSL_GUARDED_BY(mutex_);  // By uid.
  Groups groups_ ABSL_GUARDED_BY(mutex_);

  // Only Reconcile() uses these.
  absl::Time next_pass_ = absl::InfinitePast();
  decision::Decider decider_;
  absl::flat_hash_map<std::string, Stuck> stuck_;  // By uid.
};

}  // namespace nodefit::monitors
