#include "extender/controllers/binding_auditor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/base/pacing.h"
#include "extender/metrics/limits.h"

namespace nodefit::controllers {
namespace {

bool MayOnlyBeAudited(const policy::Pod& pod, const config::Config& config) {
  const config::ModeMap& pools = config.rollout.pool_modes;
  return !pod.IsExempt(config) && (config.NamespaceMode(pod.ns) == config::Mode::kAudit ||
                                   config.PoolMode("*") == config::Mode::kAudit ||
                                   std::any_of(pools.begin(), pools.end(), [](const auto& each) {
                                     return each.second == config::Mode::kAudit;
                                   }));
}

}  // namespace

BindingAuditor::BindingAuditor(const Context& context, EventRecorder& events,
                               policy::SlowLane& slow_lane)
    : context_(context),
      events_(events),
      unfit_(
          context.registry.counter({"nodefit_unfit_bindings_total",
                                    "Pods that Audit mode let go to a node that does not fit."})),
      given_up_(metrics::LimitsReached(context.registry, "binding_audits")),
      lane_(context.queue.AddLane({"binding_audits", 1, 100})),
      decider_(&slow_lane, matcher::VerdictCache::kSmallBytes) {}

void BindingAuditor::Pending(const policy::Pod& pod, const doc::Value& /*object*/,
                             const cluster::View& view) {
  if (MayOnlyBeAudited(pod, *view.config)) pending_[pod.uid] = pod;
}

void BindingAuditor::NoLongerPending(const std::string& uid, const doc::Value& last_seen) {
  auto entry = pending_.extract(uid);
  if (entry.empty() || !last_seen["metadata"]["deletionTimestamp"].is_null()) return;
  if (unaudited_ >= kMaxUnaudited) return given_up_.Increment();
  ++unaudited_;
  // The key is that of no other task, so none replaces this one and each is counted off.
  context_.queue.Add(lane_, uid, [this, pod = std::move(entry.mapped()), attempts = 0]() mutable {
    constexpr int kMaxAttempts = 12;
    const bool told = Audit(pod);
    if (!told && ++attempts < kMaxAttempts)
      return Backoff(attempts, absl::Milliseconds(250), absl::Seconds(30));
    if (!told) given_up_.Increment();
    --unaudited_;
    return WorkQueue::kDone;
  });
}

bool BindingAuditor::Audit(const policy::Pod& pod) {
  const cluster::ViewPtr view = context_.views.Latest();
  images::ImageStore::Reader images(context_.images);
  const policy::Decision decision = decider_.Decide(pod, *view, images);
  if (decision.provisional()) return false;
  if (decision.passing() == decision.fitting()) return true;

  // The watch of pending Pods does not say where one went. nodefit may list Pods, but not get one.
  const absl::StatusOr<doc::Value> list =
      context_.api.Do({.path = kube::WithQuery(kube::CorePath(pod.ns, "pods"), "fieldSelector",
                                               "metadata.name=" + pod.name),
                       .timeout = absl::Seconds(5),
                       .cancelled = &context_.queue.stopping()});
  if (!list.ok()) return false;
  for (const doc::Value& object : (*list)["items"].items()) {
    const std::string& node = object["spec"]["nodeName"].text();
    const matcher::Slot slot = view->index->Find(node);
    const auto mismatch = decision.KnownMismatch(slot);
    if (object["metadata"]["uid"].text() != pod.uid || !mismatch || decision.Enforced(slot))
      continue;
    events_.Warn(pod,
                 {"BoundToUnfitNode", node,
                  absl::StrCat("Node ", node,
                               " does not fit, and Enforce mode would have kept the Pod off it: ",
                               decision.Describe(*mismatch)),
                  [this] { unfit_.Increment(); }});
  }
  return true;
}

}  // namespace nodefit::controllers
