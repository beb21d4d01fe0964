#include "extender/repair/pod_watch.h"

#include <utility>

#include "extender/io/kube/pods.h"
#include "extender/io/metrics/limits.h"
#include "matcher/doc/json_cursor.h"

namespace nodefit::repair {

PodWatch::PodWatch(const control::Context& context, control::BoundPodObserver* observer)
    : Controller(context, {"bound_pods", 1, 10}, {&context.views.changed()}),
      context_(context),
      observer_(observer),
      left_out_(metrics::LimitsReached(context.registry, "crashed_pods")),
      watch_({.resource = "bound_pods",
              .path = kube::PodQuery{.fields = "spec.nodeName!="}.Path(),
              .watch_timeout = context.views.Latest()->config->watch_timeout,
              .optional = true},
             context.api, *this, context.registry) {}

absl::Duration PodWatch::Reconcile() {
  const cluster::ViewPtr view = context_.views.Latest();
  const config::Config::Repair& repair = view->config->repair;
  const bool is_wanted = repair.learn || repair.evict || observer_ != nullptr;
  if (view->synced && is_wanted && !std::exchange(is_started_, true)) watch_.Start();
  const absl::Time caught_up_at = CaughtUpAt();
  if (Now() < caught_up_at) return caught_up_at - Now();
  if (std::exchange(told_of_, caught_up_at) != caught_up_at) changed_.Send();
  return kIdle;
}

// A container that was Ready for a moment as the watch broke would otherwise seem to be healthy.
absl::Time PodWatch::CaughtUpAt() { return watch_.reflector().healthy_since() + absl::Seconds(1); }

bool PodWatch::Read(const cluster::View& view, bool even_so,
                    absl::FunctionRef<void(const Sightings&, const FleetKinds&)> read) {
  const MutexLock lock(mutex_);
  if (!is_whole_ || Now() < CaughtUpAt()) return false;
  if (!even_so && sightings_.crashed().empty()) {
    fleet_ = {};  // It would keep an old index alive.
    return false;
  }
  fleet_.Update(view.index);
  read(sightings_, fleet_);
  return true;
}

void PodWatch::BeginList() {
  if (observer_ != nullptr) observer_->BeginList();
  const MutexLock lock(mutex_);
  is_whole_ = false;
  sightings_.BeginList();
}

void PodWatch::CommitList() {
  if (observer_ != nullptr) observer_->EndList();
  {
    const MutexLock lock(mutex_);
    sightings_.EndList();
    is_whole_ = true;
  }
  changed_.Send();
  Poke();
}

void PodWatch::Apply(absl::string_view json, bool deleted) {
  Take(json, deleted);
  Now() < CaughtUpAt() ? Poke() : changed_.Send();
}

void PodWatch::Take(absl::string_view json, bool deleted) {
  const cluster::ViewPtr view = context_.views.Latest();
  if (std::exchange(config_of_fields_, view->config) != view->config) {
    fields_ = decision::Pod::Fields(*view->config);
    BoundPod::Select(fields_);
  }
  const doc::Value object = doc::JsonCursor(json).ReadSelected(fields_).value_or(doc::Value());
  if (observer_ != nullptr) observer_->Put(object, deleted);
  const MutexLock lock(mutex_);
  if (deleted) {
    sightings_.Remove(object["metadata"]["uid"].text());
  } else if (!sightings_.Put(object, *view, WallTime())) {
    left_out_.Increment();
  }
}

}  // namespace nodefit::repair
