#include "extender/monitors/stuck_monitor.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "extender/decision/workloads/assessment.h"
#include "extender/decision/workloads/spread.h"
#include "matcher/base/text.h"

namespace nodefit::monitors {
namespace {

constexpr metrics::Family kStuckPods = {"nodefit_stuck_pods", "Pending Pods that fit nowhere."};
constexpr metrics::Family kLongestStuck = {"nodefit_stuck_longest_seconds",
                                           "The longest that one of those has fitted nowhere."};

}  // namespace

StuckMonitor::StuckMonitor(const control::Context& context)
    : Controller(
          context, {"stuck", 1, 0.5},
          {&context.views.changed(), &context.images.changed(), &context.slow_lane.changed()}),
      context_(context),
      decider_(&context.slow_lane, matcher::VerdictCache::kSmallBytes) {
  context.registry.AddCollector([this](const metrics::Registry::Report& report) {
    const MutexLock lock(mutex_);
    for (const auto& [key, group] : groups_) {
      const metrics::Labels labels = {{"namespace", key.first}, {"lacks", key.second}};
      report(kStuckPods, labels, static_cast<double>(group.pods));
      report(kLongestStuck, labels, absl::ToDoubleSeconds(Now() - group.since));
    }
  });
}

void StuckMonitor::Pending(const control::PendingPod& pending) {
  const auto& [pod, object, view, is_left_over] = pending;
  // Most Pods are bound at the first attempt, and never have this condition.
  if (decision::ScheduledCondition(object)["status"].text() != "False") return;
  if (!view.config->Serves(pod.scheduler_name) && !view.config->steering.enabled) return;
  const bool is_held_by_spread =
      absl::StrContains(decision::ScheduledCondition(object)["message"].text(),
                        "topology spread") &&
      view.config->Serves(pod.scheduler_name) &&
      object["metadata"]["annotations"][decision::kSteeredAnnotation].is_null();
  auto entry = std::make_shared<const Unscheduled>(
      Unscheduled{pod, decision::Placement(pod.placement), is_held_by_spread});
  const MutexLock lock(mutex_);
  pods_[pod.uid] = std::move(entry);
  Poke();
}

void StuckMonitor::NoLongerPending(const std::string& uid, const doc::Value& /*last_seen*/) {
  const MutexLock lock(mutex_);
  if (pods_.erase(uid) != 0) Poke();
}

absl::Duration StuckMonitor::Reconcile() {
  const absl::Time start = Now();
  if (start < next_pass_) return next_pass_ - start;
  std::vector<std::shared_ptr<const Unscheduled>> pods;
  {
    const MutexLock lock(mutex_);
    for (const auto& [uid, each] : pods_) pods.push_back(each);
  }
  // Alike Pods then follow each other, and find their verdicts in the cache.
  std::sort(pods.begin(), pods.end(),
            [](const auto& a, const auto& b) { return a->pod.images < b->pod.images; });
  const cluster::ViewPtr view = context_.views.Latest();
  images::ImageStore::Reader images(context_.images);
  absl::flat_hash_map<std::string, Stuck> stuck;
  Groups groups;
  for (const auto& each : pods) {
    if (context_.queue.stopping()) break;
    const decision::Pod& pod = each->pod;
    const auto earlier = stuck_.find(pod.uid);
    const bool was_stuck = earlier != stuck_.end();
    Stuck state = was_stuck ? earlier->second : Stuck{"", start};
    // While its answer is being worked out, a Pod stays as it was.
    if (const decision::Decision decision = decider_.Decide(pod, *view, images);
        !decision.provisional()) {
      if (decision.all_fit()) continue;
      if (each->is_held_by_spread) WarnOfSpread(*each, decision, *view);
      if (workloads::HasHome(decision, each->placement, *view->index)) continue;
      const workloads::Assessment assessment(decision, each->placement, *view->index);
      if (!assessment.IsStuck()) continue;
      state.lack = Printable(assessment.CommonestLack(), 120);
    } else if (!was_stuck) {
      continue;
    }
    Group& group = groups[{pod.ns, state.lack}];
    group = {group.pods + 1, std::min(group.since, state.since)};
    stuck.emplace(pod.uid, std::move(state));
  }
  stuck_ = std::move(stuck);
  groups = Bounded(std::move(groups));
  const MutexLock lock(mutex_);
  groups_ = std::move(groups);
  // With many Pods it runs less often, so as to take about a hundredth of one core.
  next_pass_ = Now() + std::min(100 * (Now() - start), absl::Minutes(5));
  return pods.empty() ? kIdle : images::KeepInUseEvery(*view->config);
}

void StuckMonitor::WarnOfSpread(const Unscheduled& waiting, const decision::Decision& decision,
                                const cluster::View& view) {
  std::string message =
      workloads::DescribeSpreadOverUnfitNodes(decision, waiting.placement, *view.index);
  if (!message.empty())
    context_.events.Warn(waiting.pod, {"SpreadOverUnfitNodes", "", std::move(message)});
}

StuckMonitor::Groups StuckMonitor::Bounded(Groups groups) {
  if (groups.size() <= kMaxGroups) return groups;
  std::vector<std::pair<Groups::key_type, Group>> by_size(groups.begin(), groups.end());
  std::stable_sort(by_size.begin(), by_size.end(),
                   [](const auto& a, const auto& b) { return a.second.pods > b.second.pods; });
  Groups bounded;
  for (size_t i = 0; i < by_size.size(); ++i) {
    const auto& [key, own] = by_size[i];
    Group& group = bounded[i + 1 < kMaxGroups ? key : Groups::key_type("other", "other")];
    group = {group.pods + own.pods, std::min(group.since, own.since)};
  }
  return bounded;
}

}  // namespace nodefit::monitors
