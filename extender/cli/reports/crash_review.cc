#include "extender/cli/reports/crash_review.h"

#include <memory>

#include "extender/repair/study.h"

namespace nodefit::reports {

void CrashReview::Add(const doc::Value& pod, const cluster::View& view) {
  if (view.config->Learns()) sightings_.Put(pod, view, view.clock->WallTime());
}

void CrashReview::Teach(serve::Runtime& runtime, cluster::View& view) const {
  if (sightings_.crashed().empty() && view.lessons->set->all().empty()) return;
  repair::FleetKinds fleet;
  fleet.Update(view.index);
  decision::Decider decider;
  const auto needs_of = [&](const decision::Pod& pod) {
    return runtime.DecideAndWait(decider, pod, view).needs();
  };
  repair::Study study(sightings_, fleet, view.clock->WallTime());
  view.lessons = std::make_shared<cluster::StoredLessons>(cluster::StoredLessons{
      .set =
          std::make_shared<lessons::LessonSet>(study.Revise(view.lessons->set->all(), needs_of))});
}

}  // namespace nodefit::reports
