#include "extender/steering/controllers/gap_review.h"

#include <utility>

#include "extender/io/kube/pods.h"
#include "extender/io/system/log.h"
#include "extender/steering/model/steered_pod.h"

namespace nodefit::steering {

GapReview::GapReview(const Context& context, Judge judge)
    : Controller(context, {"steering_gap_review", 1, 1}, {&context.leadership.changed()}),
      context_(context),
      judge_(std::move(judge)) {}

absl::Duration GapReview::Reconcile() {
  // A replica stops answering before it gives up the Lease, and clocks differ.
  constexpr absl::Duration kMargin = absl::Seconds(30);
  const absl::Time gap = context_.leadership.vacant_since();
  if (!context_.leadership.leads() || gap == reviewed_gap_) return kIdle;
  const cluster::ViewPtr view = context_.views.Latest();
  const auto visit = [&](const doc::Value& object) {
    if (object["metadata"]["annotations"].Find(decision::kSteeredAnnotation) != nullptr) return;
    decision::Pod pod = decision::Pod::From(object, *view);
    if (pod.created >= gap - kMargin && !pod.node_name.empty() && Steers(*view, pod))
      judge_(std::move(pod));
  };
  const absl::Status listed = kube::ListPods(context_.api, {.fields = kube::kUnfinished}, visit,
                                             &context_.queue.stopping());
  if (listed.ok()) {
    reviewed_gap_ = gap;
    return kIdle;
  }
  if (!absl::IsCancelled(listed)) {
    Log(LogLevel::kWarning, "cannot look for the Pods that were placed while nodefit was down",
        {{"error", listed.message()}});
  }
  return absl::Minutes(1);
}

}  // namespace nodefit::steering
