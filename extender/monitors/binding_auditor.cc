#include "extender/monitors/binding_auditor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/decision/pods/workload.h"
#include "extender/io/kube/pods.h"
#include "extender/io/metrics/limits.h"
#include "extender/io/system/pacing.h"

namespace nodefit::monitors {
namespace {

bool MayOnlyBeAudited(const decision::Pod& pod, const config::Config& config) {
  const config::ModeMap& pools = config.rollout.pool_modes;
  return !pod.IsExempt(config) && (config.NamespaceMode(pod.ns) == config::Mode::kAudit ||
                                   config.PoolMode("*") == config::Mode::kAudit ||
                                   std::any_of(pools.begin(), pools.end(), [](const auto& each) {
                                     return each.second == config::Mode::kAudit;
                                   }));
}

bool IsPlacedByNodefit(const decision::Pod& pod, const config::Config& config) {
  return !pod.IsExempt(config) && (config.Serves(pod.scheduler_name) || config.steering.enabled);
}

bool WasUncheckedSince(const decision::PodNeeds& needs, absl::Time time) {
  return std::any_of(
      needs.images.begin(), needs.images.end(),
      [&](const decision::PodImage& image) { return image.state.unchecked_until >= time; });
}

// Whether a look-up that is running, or that has failed so far, may yet bring a need.
bool AwaitsImage(const decision::PodNeeds& needs) {
  return !needs.pending_lookups.empty() || WasUncheckedSince(needs, absl::InfiniteFuture());
}

}  // namespace

BindingAuditor::BindingAuditor(const control::Context& context)
    : Controller(context, {"binding_audits", 1, 100}, {&context.images.changed()}),
      context_(context),
      audited_unfit_(
          context.registry.counter({"nodefit_unfit_bindings_total",
                                    "Pods that Audit mode let go to a node that does not fit."})),
      unchecked_unfit_(context.registry.counter(
          {"nodefit_unchecked_unfit_bindings_total",
           "Pods that went unchecked to a node that a later look-up showed not to fit."})),
      given_up_(metrics::LimitsReached(context.registry, "binding_audits")),
      claims_lane_(context.queue.AddLane({"pinned_pods", 1, 20})),
      watch_decider_(&context.slow_lane, matcher::VerdictCache::kSmallBytes),
      decider_(&context.slow_lane, matcher::VerdictCache::kSmallBytes) {}

void BindingAuditor::Pending(const control::PendingPod& pending) {
  const auto& [pod, object, view, is_left_over] = pending;
  if (!MayOnlyBeAudited(pod, *view.config) && !IsPlacedByNodefit(pod, *view.config)) return;
  // The webhook, or the scheduler's call, may have come a little before the watch.
  constexpr absl::Duration kWatchLag = absl::Seconds(5);
  Watched& watched =
      pending_.try_emplace(pod.uid, Watched{.since = Now() - kWatchLag}).first->second;
  watched.pod = pod;
  watched.is_unsteered =
      view.config->steering.enabled &&
      view.config->NamespaceMode(pod.ns) == config::Mode::kEnforce &&
      object["metadata"]["annotations"].Find(decision::kSteeredAnnotation) == nullptr &&
      decision::ControllerOf(object)["kind"].text() != "DaemonSet";
}

void BindingAuditor::NoLongerPending(const std::string& uid, const doc::Value& last_seen) {
  auto entry = pending_.extract(uid);
  if (entry.empty() || !last_seen["metadata"]["deletionTimestamp"].is_null()) return;
  auto& [pod, since, is_unsteered] = entry.mapped();
  const cluster::ViewPtr view = context_.views.Latest();
  images::ImageStore::Reader images(context_.images);
  bool went_unchecked = false;
  if (IsPlacedByNodefit(pod, *view->config)) {
    decision::PodNeeds needs = decision::NeedsOf(pod, *view, images);
    went_unchecked =
        WasUncheckedSince(needs, since) ||
        (is_unsteered && !watch_decider_.Decide(pod.ns, std::move(needs), *view).all_fit());
  }
  if (went_unchecked || MayOnlyBeAudited(pod, *view->config)) {
    Enqueue(std::move(pod), went_unchecked);
  }
}

void BindingAuditor::AdmittedUnchecked(const decision::Pod& claimed) {
  constexpr size_t kLongestName = 253;
  for (const std::string* part : {&claimed.ns, &claimed.name, &claimed.uid}) {
    if (part->empty() || part->size() > kLongestName) return;
  }
  if (claims_ >= kMaxClaims) return given_up_.Increment();
  ++claims_;
  // The API server stores the Pod only after every webhook has answered, if at all.
  constexpr absl::Duration kFirstLook = absl::Milliseconds(500);
  constexpr int kMaxLooks = 6;
  context_.queue.Add(
      claims_lane_, absl::StrCat(++tasks_),
      [=, this, named = decision::Pod{claimed.ns, claimed.name, claimed.uid}, looks = 0]() mutable {
        const absl::StatusOr<doc::Value> object = ReadBound(named);
        if (object.ok() && !object->is_null()) {
          Enqueue(decision::Pod::From(*object, *context_.views.Latest()), /*went_unchecked=*/true);
        } else if (++looks < kMaxLooks) {
          return Backoff(looks, absl::Seconds(2), absl::Seconds(30));
        }
        if (!object.ok()) given_up_.Increment();
        --claims_;
        return control::WorkQueue::kDone;
      },
      kFirstLook);
}

// The watch of pending Pods does not say where one went. nodefit may list Pods, but not get one.
absl::StatusOr<doc::Value> BindingAuditor::ReadBound(const decision::Pod& pod) {
  const absl::StatusOr<doc::Value> list =
      context_.api.Do({.path = kube::PodQuery{pod.ns, "metadata.name=" + pod.name}.Path(),
                       .timeout = absl::Seconds(5),
                       .cancelled = &context_.queue.stopping()});
  if (!list.ok()) return list.status();
  for (const doc::Value& object : (*list)["items"].items()) {
    if (object["metadata"]["uid"].text() == pod.uid && !object["spec"]["nodeName"].text().empty())
      return object;
  }
  return doc::Value();
}

void BindingAuditor::Enqueue(decision::Pod pod, bool went_unchecked) {
  if (unaudited_ >= kMaxUnaudited) return given_up_.Increment();
  ++unaudited_;
  context_.queue.Add(lane(), absl::StrCat(++tasks_),
                     [this, own = std::move(pod), went_unchecked, attempts = 0]() mutable {
                       constexpr int kMaxAttempts = 12;
                       const bool told = Audit(own, went_unchecked);
                       if (!told && ++attempts < kMaxAttempts)
                         return Backoff(attempts, absl::Milliseconds(250), absl::Seconds(30));
                       if (!told) given_up_.Increment();
                       --unaudited_;
                       return control::WorkQueue::kDone;
                     });
}

bool BindingAuditor::Audit(const decision::Pod& pod, bool went_unchecked) {
  const cluster::ViewPtr view = context_.views.Latest();
  images::ImageStore::Reader images(context_.images);
  const decision::Decision decision = decider_.Decide(pod, *view, images);
  const bool awaits_image = AwaitsImage(decision.needs());
  if (awaits_image) Park(pod, went_unchecked);
  if (decision.provisional()) return awaits_image;
  if (went_unchecked ? decision.all_fit() : decision.passing() == decision.fitting()) return true;

  const absl::StatusOr<doc::Value> object = ReadBound(pod);
  if (!object.ok()) return false;
  const std::string& node = (*object)["spec"]["nodeName"].text();
  const matcher::Slot slot = view->index->Find(node);
  const auto mismatch = decision.KnownMismatch(slot);
  const bool enforced = decision.Enforced(slot);
  if (object->is_null() || !mismatch || (enforced && !went_unchecked)) return true;
  parked_.erase(pod.uid);
  context_.events.Warn(
      pod, {"BoundToUnfitNode", node,
            absl::StrCat("Node ", node, " does not fit, and ",
                         enforced ? "the Pod went there before its images could be checked"
                                  : "Enforce mode would have kept the Pod off it",
                         ": ", decision.Describe(*mismatch)),
            [counter = enforced ? &unchecked_unfit_ : &audited_unfit_] { counter->Increment(); }});
  return true;
}

void BindingAuditor::Park(const decision::Pod& pod, bool went_unchecked) {
  if (parked_.size() >= kMaxParked && !parked_.contains(pod.uid)) return given_up_.Increment();
  const absl::Time now = Now();
  parked_.try_emplace(pod.uid, Parked{pod, went_unchecked, now, now + absl::Minutes(1)});
  next_review_ = std::min(next_review_, now + absl::Seconds(1));
  Poke();
}

absl::Duration BindingAuditor::Reconcile() {
  if (parked_.empty()) return kIdle;
  const absl::Time now = Now();
  if (now < next_look_) return next_look_ - now;
  next_look_ = now + absl::Milliseconds(500);
  const cluster::ViewPtr view = context_.views.Latest();
  const uint64_t generation = context_.images.generation();
  // Asking for the images also keeps them in use, so that their look-ups are tried again.
  if (std::exchange(reviewed_generation_, generation) != generation || now >= next_review_) {
    next_review_ = now + view->config->lookups.refresh_interval;
    images::ImageStore::Reader images(context_.images);
    absl::erase_if(parked_, [&](const auto& each) {
      const Parked& parked = each.second;
      if (AwaitsImage(decision::NeedsOf(parked.pod, *view, images))) return false;
      Enqueue(parked.pod, parked.went_unchecked);
      return true;
    });
  }
  CallTheRoll(now);
  absl::Time next = next_review_;
  for (const auto& [uid, parked] : parked_) next = std::min(next, parked.next_roll_call);
  return next - Now();
}

// No watch tells of a bound Pod's end. The longer one has lasted, the more rarely it is asked for.
void BindingAuditor::CallTheRoll(absl::Time now) {
  constexpr int kMaxCalls = 10;
  int calls = 0;
  absl::erase_if(parked_, [&](auto& each) {
    Parked& parked = each.second;
    if (now < parked.next_roll_call || calls++ >= kMaxCalls) return false;
    const absl::StatusOr<doc::Value> object = ReadBound(parked.pod);
    if (!object.ok()) calls = kMaxCalls;
    parked.next_roll_call = now + std::min(now - parked.since, absl::Hours(1));
    return object.ok() && (object->is_null() || decision::HasEnded(*object));
  });
}

}  // namespace nodefit::monitors
