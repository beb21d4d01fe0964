#pragma once

#include <functional>
#include <memory>

#include "extender/cluster/source.h"
#include "extender/controllers/binding_auditor.h"
#include "extender/controllers/coverage_survey.h"
#include "extender/controllers/drift.h"
#include "extender/controllers/isolation_monitor.h"
#include "extender/controllers/pending_watch.h"
#include "extender/controllers/requirement_status.h"
#include "extender/controllers/stuck_monitor.h"
#include "extender/controllers/ungating_log.h"

namespace nodefit::controllers {

// All controllers, with the one queue that they share.
class Controllers {
 public:
  // Makes further controllers, which hear of pending Pods. It may give null.
  using MakeObserver =
      std::function<std::unique_ptr<PendingPodObserver>(const Context&, EventRecorder&)>;

  // The arguments must outlive this object, and `images` must be stopped before it is destroyed.
  Controllers(kube::ApiClient& api, cluster::Source& source, images::ImageStore& images,
              policy::SlowLane& slow_lane, metrics::Registry& registry,
              const MakeObserver& make_observer = nullptr)
      : queue_(registry),
        context_{api, source.views(), images, queue_, registry},
        isolation_(context_, source),
        events_(context_),
        waker_(context_, slow_lane),
        drift_(context_, events_),
        requirement_status_(context_, source.requirements(), events_),
        bindings_(context_, events_, slow_lane),
        stuck_(context_, events_, slow_lane),
        ungatings_(context_, source),
        coverage_(context_),
        observer_(make_observer ? make_observer(context_, events_) : nullptr),
        pending_(context_, waker_, {&ungatings_, observer_.get(), &bindings_, &stuck_}) {}
  ~Controllers() { queue_.Stop(); }

  Waker& waker() { return waker_; }
  EventRecorder& events() { return events_; }
  BindingAuditor& bindings() { return bindings_; }

 private:
  WorkQueue queue_;
  const Context context_;
  IsolationMonitor isolation_;
  EventRecorder events_;
  Waker waker_;
  DriftMonitor drift_;
  RequirementStatusWriter requirement_status_;
  BindingAuditor bindings_;
  StuckMonitor stuck_;
  UngatingLog ungatings_;
  CoverageSurvey coverage_;
  std::unique_ptr<PendingPodObserver> observer_;
  PendingWatch pending_;
};

}  // namespace nodefit::controllers
