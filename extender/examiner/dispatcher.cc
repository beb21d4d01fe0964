#include "extender/examiner/dispatcher.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/io/kube/pods.h"
#include "extender/io/metrics/limits.h"
#include "matcher/doc/json_cursor.h"

namespace nodefit::examiner {
namespace {

const doc::Selection& FieldsOfPods() {
  static const doc::Selection* const fields = [] {
    auto* wanted = new doc::Selection{"metadata.namespace|uid",
                                      "spec.nodeName|priorityClassName|imagePullSecrets",
                                      "spec.containers|initContainers.image|imagePullPolicy"};
    profile::Command::Select("spec.containers|initContainers", *wanted);
    decision::ContainerState::Select(*wanted);
    return wanted;
  }();
  return *fields;
}

kube::Reflector::Options WatchOf(const char* resource, const char* fields,
                                 const control::Context& context) {
  return {.resource = resource,
          .path = kube::PodQuery{.fields = fields}.Path(),
          .watch_timeout = context.views.Latest()->config->watch_timeout};
}

Agenda::Circumstances CircumstancesOf(const cluster::View& view) {
  return {view.config, view.machines->mixed(), view.platforms};
}

}  // namespace

Dispatcher::Dispatcher(const control::Context& context, control::Leadership& leadership,
                       Workshop& workshop)
    : Controller(context, {"examiner_dispatcher", 1, 500},
                 {&context.views.changed(), &leadership.changed()}),
      context_(context),
      leadership_(leadership),
      workshop_(workshop),
      job_lane_(context.queue.AddLane({"examiner_jobs", Agenda::kWorkers})),
      left_out_(metrics::LimitsReached(context.registry, "examined_commands")),
      pending_watch_(WatchOf("pods", "spec.nodeName=,status.phase=Pending", context), context.api,
                     pending_feed_, context.registry),
      // A failed Pod stays in it, since its image has crashed.
      bound_watch_(WatchOf("bound_pods", "spec.nodeName!=,status.phase!=Succeeded", context),
                   context.api, bound_feed_, context.registry) {
  context.registry.AddCollector([this](const metrics::Registry::Report& report) {
    const MutexLock lock(mutex_);
    report({"nodefit_examiner_images", "Images in use, once for each namespace."}, {},
           static_cast<double>(agenda_.size()));
    for (size_t i = 0; i < Agenda::kQueueNames.size(); ++i) {
      report({"nodefit_examiner_queue_length", "Images that wait for a visit."},
             {{"queue", Agenda::kQueueNames[i]}},
             static_cast<double>(agenda_.length(static_cast<Agenda::Queue>(i))));
    }
    const absl::Time now = WallTime();
    report({"nodefit_examiner_longest_wait_seconds", "Of an urgent image, for a worker."}, {},
           absl::ToDoubleSeconds(now - agenda_.OldestUrgent(now)));
  });
}

std::optional<std::set<std::string>> Dispatcher::DigestsInUse() const {
  const MutexLock lock(mutex_);
  return listed_.size() == 2 ? agenda_.DigestsInUse() : std::nullopt;
}

void Dispatcher::PodFeed::BeginList() {
  const MutexLock lock(dispatcher_.mutex_);
  dispatcher_.agenda_.BeginList(watch_);
}

void Dispatcher::PodFeed::CommitList() {
  const MutexLock lock(dispatcher_.mutex_);
  dispatcher_.agenda_.EndList(watch_);
  dispatcher_.listed_.insert(watch_);
}

void Dispatcher::PodFeed::Apply(absl::string_view json, bool deleted) {
  const doc::Value object =
      doc::JsonCursor(json).ReadSelected(FieldsOfPods()).value_or(doc::Value());
  const cluster::ViewPtr view = dispatcher_.context_.views.Latest();
  const decision::Pod pod = decision::Pod::From(object, *view);
  const std::vector<decision::ContainerState> states = decision::ContainerState::AllOf(object);
  {
    const MutexLock lock(dispatcher_.mutex_);
    if (deleted || pod.has_too_many_images || view->config->IsExempt("", pod.priority_class)) {
      dispatcher_.agenda_.Remove(pod.uid, watch_);
    } else if (!dispatcher_.agenda_.Put(pod, states, dispatcher_.WallTime())) {
      dispatcher_.left_out_.Increment();
    }
  }
  dispatcher_.Poke();
}

absl::Duration Dispatcher::Reconcile() {
  const cluster::ViewPtr view = context_.views.Latest();
  if (!view->synced) return kIdle;
  const MutexLock lock(mutex_);
  const absl::Time now = WallTime();
  agenda_.SetCircumstances(CircumstancesOf(*view), now);
  if (!std::exchange(watching_, true)) {
    pending_watch_.Start();
    bound_watch_.Start();
  }
  if (!leadership_.leads() || view->profiles->listing != cluster::Listing::kDone) return kIdle;
  absl::Time wake_at = absl::InfiniteFuture();
  while (std::optional<Job> job = agenda_.Take(now, !workshop_.reads_large_image(), wake_at)) {
    context_.queue.Add(job_lane_, absl::StrCat(++jobs_), [this, job = *std::move(job)] {
      JobResult result = workshop_.Run(job);
      const MutexLock finishing(mutex_);
      agenda_.Finish(job.name, std::move(result), WallTime());
      Poke();
      return control::WorkQueue::kDone;
    });
  }
  return wake_at - now;
}

}  // namespace nodefit::examiner
