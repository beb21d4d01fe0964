#include "extender/repair/learner.h"

#include <algorithm>

#include "extender/io/kube/config_map.h"
#include "extender/io/metrics/limits.h"
#include "extender/io/system/pacing.h"
#include "extender/repair/study.h"

namespace nodefit::repair {

Learner::Learner(const control::Context& context, PodWatch& pods, control::WriteLog& writes,
                 const std::string& ns)
    : Controller(context, {"learner", 1, 10},
                 {&pods.changed(), &context.views.changed(), &context.images.changed()}),
      context_(context),
      pods_(pods),
      writes_(writes),
      ns_(ns),
      left_out_(metrics::LimitsReached(context.registry, "lessons")) {
  context.registry.AddCollector([&views = context.views](const metrics::Registry::Report& report) {
    const cluster::ViewPtr view = views.Latest();
    for (size_t i = 0; i < lessons::Lesson::kStateNames.size(); ++i) {
      report({"nodefit_lessons", "Lessons from crashes, by their state."},
             {{"state", lessons::Lesson::kStateNames[i]}},
             static_cast<double>(std::ranges::count(view->lessons->set->all(),
                                                    static_cast<lessons::Lesson::State>(i),
                                                    &lessons::Lesson::state)));
    }
  });
}

absl::Duration Learner::Reconcile() {
  const absl::Time start = Now();
  if (start < next_pass_) return next_pass_ - start;
  const cluster::ViewPtr view = context_.views.Latest();
  if (!view->synced || !view->config->Learns()) return kIdle;
  const cluster::StoredLessons& stored = *view->lessons;
  const std::vector<lessons::Lesson>& known = stored.set->all();

  std::vector<lessons::Lesson> revised;
  absl::Time next_change;
  const auto study_them = [&](const Sightings& sightings, const FleetKinds& fleet) {
    images::ImageStore::Reader images(context_.images);
    Study study(sightings, fleet, WallTime());
    revised = study.Revise(
        known, [&](const decision::Pod& pod) { return decision::NeedsOf(pod, *view, images); });
    next_change = study.next_change();
    left_out_.Increment(static_cast<double>(study.left_out()));
  };
  if (!pods_.Read(*view, /*even_so=*/!known.empty(), study_them)) return kIdle;
  // However many Pods crash, passes take a twentieth of the time at most.
  next_pass_ = start + 20 * (Now() - start);
  if (revised == known) return next_change - WallTime();

  const kube::ConfigMap config_map(context_.api, ns_, cluster::kLessonsConfigMap,
                                   &context_.queue.stopping());
  const absl::Status status = stored.problem.ok()
                                  ? config_map.Put(stored.head, lessons::LessonsAsData(revised))
                                  : config_map.Named(stored.problem);
  // If the watch does not bring this write back, the next one meets a conflict.
  failures_ = writes_.Note(status, config_map.name()) == kube::WriteResult::kWritten
                  ? 0
                  : std::min(failures_ + 1, 100);
  next_pass_ = std::max(next_pass_,
                        Now() + Backoff(failures_ + 1, absl::Milliseconds(500), absl::Minutes(1)));
  return next_pass_ - Now();
}

}  // namespace nodefit::repair
