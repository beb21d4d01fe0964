#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "extender/control/controller.h"
#include "extender/control/leadership.h"
#include "extender/examiner/agenda.h"
#include "extender/examiner/workshop.h"
#include "extender/io/kube/watch.h"
#include "matcher/base/mutex.h"

namespace nodefit::examiner {

// Watches Pods into an Agenda, and starts the jobs that it calls for while this replica leads.
class Dispatcher : public control::Controller {
 public:
  Dispatcher(const control::Context& context, control::Leadership& leadership, Workshop& workshop);

  // See Agenda. Nothing until all Pods have been listed. Thread-safe.
  std::optional<std::set<std::string>> DigestsInUse() const;

 private:
  class PodFeed : public kube::Store {
   public:
    PodFeed(Dispatcher& dispatcher, Agenda::Watch watch) : dispatcher_(dispatcher), watch_(watch) {}

    void BeginList() override;
    void AddListed(absl::string_view json) override { Apply(json, /*deleted=*/false); }
    void CommitList() override;
    void Apply(absl::string_view json, bool deleted) override;

   private:
    Dispatcher& dispatcher_;
    const Agenda::Watch watch_;
  };

  absl::Duration Reconcile() override;

  const control::Context context_;
  control::Leadership& leadership_;
  Workshop& workshop_;
  control::WorkQueue::Lane& job_lane_;
  metrics::Counter& left_out_;
  bool watching_ = false;
  uint64_t jobs_ = 0;

  mutable Mutex mutex_;
  Agenda agenda_ ABSL_GUARDED_BY(mutex_);
  std::set<Agenda::Watch> listed_ ABSL_GUARDED_BY(mutex_);

  // A list of all Pods takes a minute in a large cluster, and pending ones cannot wait for that.
  PodFeed pending_feed_{*this, Agenda::Watch::kPending};
  PodFeed bound_feed_{*this, Agenda::Watch::kBound};
  kube::Watch pending_watch_;  // Last, so that they end first.
  kube::Watch bound_watch_;
};

}  // namespace nodefit::examiner
