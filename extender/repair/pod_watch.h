#pragma once

#include "absl/functional/function_ref.h"
#include "extender/control/bound_pod_observer.h"
#include "extender/control/controller.h"
#include "extender/io/kube/watch.h"
#include "extender/repair/fleet_kinds.h"
#include "extender/repair/sightings.h"

namespace nodefit::repair {

// Keeps the Sightings of all bound Pods, from when the config first calls for them. Thread-safe.
class PodWatch : public control::Controller, private kube::Store {
 public:
  // `observer` may be null.
  PodWatch(const control::Context& context, control::BoundPodObserver* observer);

  Signal& changed() { return changed_; }
  // Calls `read` unless the watch has yet to catch up, or none has crashed and `even_so` is false.
  // Returns whether it did. The watch waits meanwhile.
  bool Read(const cluster::View& view, bool even_so,
            absl::FunctionRef<void(const Sightings&, const FleetKinds&)> read);

 private:
  absl::Duration Reconcile() override;

  absl::Time CaughtUpAt();

  void BeginList() override;
  void AddListed(absl::string_view json) override { Take(json, /*deleted=*/false); }
  void CommitList() override;
  void Apply(absl::string_view json, bool deleted) override;
  void Take(absl::string_view json, bool deleted);

  const control::Context context_;
  control::BoundPodObserver* const observer_;
  metrics::Counter& left_out_;
  Signal changed_;
  bool is_started_ = false;
  absl::Time told_of_;  // The last CaughtUpAt() that the listeners have heard of.
  // Only the watch's thread uses these two.
  config::ConfigPtr config_of_fields_;
  doc::Selection fields_;

  Mutex mutex_;
  Sightings sightings_ ABSL_GUARDED_BY(mutex_);
  FleetKinds fleet_ ABSL_GUARDED_BY(mutex_);
  // During a list some Pods are as they were and some as they are, which proves nothing.
  bool is_whole_ ABSL_GUARDED_BY(mutex_) = false;
  kube::Watch watch_;
};

}  // namespace nodefit::repair
