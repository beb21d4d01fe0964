#include "extender/steering/controllers/launch_guard.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/autoscalers.h"
#include "extender/cluster/steering_marks.h"
#include "extender/io/kube/pods.h"
#include "extender/steering/model/growth.h"
#include "matcher/base/timestamp.h"

namespace nodefit::steering {

LaunchGuard::LaunchGuard(const Context& context)
    : Controller(context, {"steering_launch_guard", 1, 5},
                 {&context.store.changed(), &context.leadership.changed()}),
      context_(context),
      eviction_lane_(context.queue.AddLane({"steering_evictions", 1, 20})) {}

void LaunchGuard::Pending(const control::PendingPod& pending) {
  if (pending.pod.unschedulable_since == absl::InfiniteFuture()) return;
  auto pod = std::make_shared<const SteeredPod>(SteeredPod::Of(pending.pod, pending.object));
  std::set<std::string> labels = pod->affinity.SteeringLabels();
  std::erase_if(labels,
                [](const auto& each) { return !absl::StartsWith(each, cluster::kUnfitPrefix); });
  if (labels.empty() || !pod->added) return;
  {
    const MutexLock lock(mutex_);
    Waiting& waiting = waiting_[pending.pod.uid];
    waiting.pod = std::move(pod);
    waiting.labels = std::move(labels);
  }
  Poke();
}

void LaunchGuard::NoLongerPending(const std::string& uid, const doc::Value& /*last_seen*/) {
  {
    const MutexLock lock(mutex_);
    if (waiting_.erase(uid) == 0) return;
  }
  changed_.Send();
}

bool LaunchGuard::KeepsOpen(const matcher::Node& node, const std::string& label,
                            const config::Config& config) {
  if (cluster::KarpenterPoolOf(node).empty()) return false;
  const absl::Time created =
      ParseTimestamp(cluster::CreationTimeOf(node)).value_or(absl::InfinitePast());
  bool keeps_open = false;
  const MutexLock lock(mutex_);
  for (auto& [uid, waiting] : waiting_) {
    const SteeredPod& pod = *waiting.pod;
    if (pod.pod.created > created || !waiting.labels.contains(label) || !pod.affinity.Allows(node))
      continue;
    waiting.first_closing = std::min(waiting.first_closing, WallTime());
    // Until then the node may have been launched for another Pod.
    if (created <= waiting.first_closing) continue;
    const StatePtr state = context_.store.states().Latest();
    const std::optional<Growth> growth = Growth::Of(pod, *state, config);
    const bool will_be_replaced = pod.has_replacing_controller && config.repair.evict && growth &&
                                  growth->Heeds(cluster::HashInLabel(label));
    if (will_be_replaced && WallTime() < waiting.first_closing + kLongestReplacement) continue;
    keeps_open = true;
    context_.events.Warn(
        pod.pod,
        {"ForecastWrong", node.name,
         absl::StrCat(
             "Karpenter's new node ", node.name,
             " does not fit this Pod, and is not the first such. The Pod is let onto that node, "
             "since Karpenter would otherwise launch the same without end.")});
  }
  return keeps_open;
}

absl::Duration LaunchGuard::Reconcile() {
  const cluster::ViewPtr view = context_.views.Latest();
  const config::ConfigPtr& config = view->config;
  const StatePtr state = context_.store.states().Latest();
  if (!context_.leadership.leads() || !config->repair.evict || state->forecasts().empty())
    return kIdle;
  absl::Time next = absl::InfiniteFuture();
  const MutexLock lock(mutex_);
  for (auto& [uid, waiting] : waiting_) {
    const SteeredPod& pod = *waiting.pod;
    if (!pod.has_replacing_controller || !Steers(*view, pod.pod)) continue;
    const std::optional<Growth> growth = Growth::Of(pod, *state, *config);
    const std::string cause = growth ? growth->WhatHasChangedFor(pod) : "";
    if (cause.empty()) continue;
    if (Now() >= waiting.next_eviction) {
      waiting.next_eviction = Now() + absl::Seconds(10);
      Evict(uid, cause);
    }
    next = std::min(next, waiting.next_eviction);
  }
  return next - Now();
}

std::shared_ptr<const SteeredPod> LaunchGuard::Find(const std::string& uid) {
  const MutexLock lock(mutex_);
  const auto found = waiting_.find(uid);
  return found != waiting_.end() ? found->second.pod : nullptr;
}

// The call names the Pod's version, so that one which has been bound meanwhile stays. But a new
// node changes its conditions too, so a conflict is usual, and is tried again with the newest
// version.
void LaunchGuard::Evict(const std::string& uid, const std::string& cause) {
  // The other replicas get this long to learn of the sample, since they may steer the replacement.
  constexpr absl::Duration kSpreading = absl::Milliseconds(250);
  constexpr int kMaxConflicts = 20;
  const auto evict = [=, this, conflicts = 0]() mutable {
    const std::shared_ptr<const SteeredPod> waiting = Find(uid);
    if (waiting == nullptr) return control::WorkQueue::kDone;
    const decision::Pod& pod = waiting->pod;
    kube::Call call = kube::EvictionCall(pod.ns, pod.name, uid, waiting->resource_version);
    call.cancelled = &context_.queue.stopping();
    const absl::Status status = context_.api.Do(call).status();
    context_.metrics.eviction_writes.Note(status, call.path);
    if (status.ok()) {
      context_.events.Warn(
          pod, {"ForecastWrong", "",
                cause + " This pending Pod is evicted, so that its replacement heeds that."});
    }
    return absl::IsAborted(status) && ++conflicts < kMaxConflicts ? absl::Milliseconds(50)
                                                                  : control::WorkQueue::kDone;
  };
  context_.queue.Add(eviction_lane_, uid, evict, kSpreading);
}

}  // namespace nodefit::steering
