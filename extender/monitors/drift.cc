#include "extender/monitors/drift.h"

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/steering_marks.h"
#include "extender/decision/verdicts/decider.h"
#include "extender/io/kube/pods.h"
#include "extender/io/metrics/limits.h"
#include "extender/io/system/log.h"
#include "extender/io/system/pacing.h"
#include "matcher/index/index_builder.h"

namespace nodefit::monitors {
namespace {

// A state of a node that does not last from one look to the next may go unseen.
constexpr double kMostLooksPerSecond = 20;

std::vector<const matcher::Feature*> LastingFeatures(const matcher::Node& node) {
  std::vector<const matcher::Feature*> features;
  for (const matcher::FeaturePtr& feature : node.features.features()) {
    if (cluster::IsLastingFeature(feature->name())) features.push_back(feature.get());
  }
  return features;
}

}  // namespace

DriftMonitor::DriftMonitor(const control::Context& context)
    : Controller(context, {"drift", 1, kMostLooksPerSecond}, {&context.views.changed()}),
      context_(context),
      drifted_(context.registry.counter(
          {"nodefit_drifted_pods_total", "Running Pods whose node changed and no longer fits."})),
      given_up_(metrics::LimitsReached(context.registry, "drift_attempts")),
      seen_(context.views.Latest()->index) {}

void DriftMonitor::NoteChanges(const matcher::Snapshot& before, const matcher::Snapshot& after) {
  matcher::ForEachSlot(after.ChangedSince(before.version()), [&](matcher::Slot slot) {
    const matcher::Node& node = after.node(slot);
    const matcher::Slot old_slot = before.Find(node.name);
    if (old_slot == matcher::kNoSlot) return;
    const matcher::Node& old_node = before.node(old_slot);
    // A new node's first NodeFeature is no change under a Pod. But steering lets Pods onto a node
    // that it has not judged, unless that has the startup taint.
    if (!old_node.published && node.published &&
        (!context_.views.Latest()->config->steering.enabled ||
         cluster::HasStartupTaint(old_node))) {
      return;
    }
    if (LastingFeatures(old_node) == LastingFeatures(node)) return;
    constexpr size_t kMaxStates = 8;
    std::vector<matcher::Node>& earlier =
        changed_.try_emplace(node.name, ChangedNode{.due = Now()}).first->second.earlier;
    if (earlier.size() == kMaxStates) earlier.pop_back();
    earlier.push_back(old_node);
  });
}

absl::Duration DriftMonitor::Reconcile() {
  constexpr int kMaxAttempts = 8;
  const cluster::ViewPtr view = context_.views.Latest();
  if (!view->config->report_drift) {
    changed_.clear();
  } else if (view->index != seen_) {
    NoteChanges(*seen_, *view->index);
  }
  seen_ = view->index;
  std::erase_if(changed_,
                [&](const auto& each) { return seen_->Find(each.first) == matcher::kNoSlot; });

  const absl::Time now = Now();
  auto next = changed_.end();
  for (auto each = changed_.begin(); each != changed_.end(); ++each) {
    // Through a reboot, the comparison waits for NFD to publish again.
    const bool settled =
        !each->second.earlier[0].published || seen_->node(seen_->Find(each->first)).published;
    if (!settled) continue;
    if (next == changed_.end() || each->second.due < next->second.due) next = each;
  }
  if (next == changed_.end()) return kIdle;
  ChangedNode& changed = next->second;
  if (const absl::Time due = std::max(changed.due, next_inspection_); due > now) return due - now;
  if (Inspect(changed.earlier, seen_->node(seen_->Find(next->first)), *view) ||
      ++changed.attempts == kMaxAttempts) {
    if (changed.attempts == kMaxAttempts) given_up_.Increment();
    changed_.erase(next);
  } else {
    changed.due = Now() + Backoff(changed.attempts, absl::Seconds(1), absl::Minutes(1));
  }
  next_inspection_ = Now() + absl::Milliseconds(200);  // At most five lists a second.
  return next_inspection_ - Now();
}

bool DriftMonitor::Inspect(const std::vector<matcher::Node>& earlier, const matcher::Node& after,
                           const cluster::View& view) {
  // An index of just this node's states has the one decision judge them all.
  matcher::IndexBuilder builder;
  for (size_t i = 0; i < earlier.size(); ++i) {
    // Where NFD's features are missing, any Pod would seem to have fitted.
    if (i == 0 || earlier[i].published) {
      builder.Put({absl::StrCat(i), earlier[i].features, earlier[i].published});
    }
  }
  builder.Put({"after", after.features, after.published});
  cluster::View states = view;
  states.index = builder.Publish();
  decision::Decider decider;
  images::ImageStore::Reader images(context_.images);

  bool told = true;
  const auto judge = [&](const doc::Value& object) {
    decision::Pod pod = decision::Pod::From(object, states);
    pod.placement = {};  // The states are not real nodes, and the Pod is on this one already.
    if (!view.config->Serves(pod.scheduler_name) && !view.config->steering.enabled) return;
    const decision::Decision decision = decider.Decide(pod, states, images);
    told &= !decision.provisional();
    const auto mismatch = decision.KnownMismatch(states.index->Find("after"));
    if (!mismatch) return;
    bool fitted_once = false;
    matcher::ForEachSlot(states.index->Occupied(),
                         [&](matcher::Slot slot) { fitted_once |= !decision.KnownMismatch(slot); });
    if (!fitted_once) return;
    const std::string reason = decision.Describe(*mismatch);
    if (!earlier[0].published && after.published) {
      return context_.events.Warn(
          pod, {"BoundToUnfitNode", after.name,
                absl::StrCat("Node ", after.name, " does not fit, and the Pod went there before ",
                             "NFD had described it: ", reason)});
    }
    const auto count = [this, name = pod.ns + "/" + pod.name, node = after.name, reason] {
      drifted_.Increment();
      Log(LogLevel::kWarning, "a running Pod no longer fits its node",
          {{"pod", name}, {"node", node}, {"reason", reason}});
    };
    context_.events.Warn(
        pod, {"NodeNoLongerFits", reason,
              absl::StrCat("Node ", after.name, " changed and no longer fits: ", reason), count});
  };
  const kube::PodQuery on_node = {
      .fields = absl::StrCat("spec.nodeName=", after.name, ",", kube::kUnfinished), .cached = true};
  return kube::ListPods(context_.api, on_node, judge, &context_.queue.stopping()).ok() && told;
}

}  // namespace nodefit::monitors
