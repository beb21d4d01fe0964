#include "extender/scheduler/waker.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "extender/io/kube/write_result.h"
#include "extender/io/metrics/limits.h"
#include "extender/io/system/log.h"
#include "matcher/base/timestamp.h"

namespace nodefit::scheduler {
namespace {

constexpr int kMaxSending = 4;
constexpr size_t kPodsPerReview = 64;
// Each pass visits the specs of all waiting Pods, so a cache that is too small for them never hits.
constexpr size_t kReviewCacheBytes = size_t{64} << 20;

// How many offers of that size cover the cluster, or 0 if the offer was no sample. It counts as one
// only if it has about a sample's size. A smaller one is all the nodes that have room, so a fitting
// node that is missing from it is full.
size_t WindowsOf(size_t offered, const cluster::View& view) {
  const size_t nodes = view.index->node_count();
  const size_t sample = SampleSize(nodes, view.config->waking.percentage_of_nodes_to_score);
  if (offered == 0 || sample >= nodes || offered < sample - sample / 20) return 0;
  return (nodes + offered - 1) / offered;
}

kube::Call RetryPatch(const decision::Pod& pod, absl::Time time,
                      const std::atomic<bool>& cancelled) {
  using doc::Value;
  const std::string now = Timestamp(time, 6);
  const Value annotations = Value::Map().SetText(decision::kRetryAnnotation, now);
  // With the uid, a new Pod of the same name is left alone.
  const Value metadata = Value::Map().SetText("uid", pod.uid).Set("annotations", annotations);
  kube::Call call = kube::MergePatch(kube::CorePath(pod.ns, "pods", pod.name),
                                     Value::Map().Set("metadata", metadata));
  call.timeout = absl::Seconds(5);
  call.cancelled = &cancelled;
  return call;
}

// The scheduler does not record who turned a Pod away. So this takes in every unschedulable Pod
// that nodefit has anything to check for, at the cost of one wake in vain for some.
bool MayHaveBeenRejected(const doc::Value& object, const decision::PodNeeds& needs) {
  return decision::ScheduledCondition(object)["reason"].text() == "Unschedulable" &&
         (needs.hold || !needs.needs.empty() ||
          std::any_of(needs.images.begin(), needs.images.end(),
                      [](const decision::PodImage& image) { return image.looked_up; }));
}

}  // namespace

Waker::Waker(const control::Context& context)
    : Controller(
          context, {"wake_planner"},
          {&context.views.changed(), &context.images.changed(), &context.slow_lane.changed()}),
      context_(context),
      reviewer_lane_(context.queue.AddLane({"wake_reviews"})),
      sender_lane_(context.queue.AddLane({"wakes", kMaxSending})),
      failures_(context.registry.counter(
          {"nodefit_wake_failures_total", "Wakes that could not be sent."})),
      turned_away_(metrics::LimitsReached(context.registry, "waiting_pods")),
      waiting_count_(
          context.registry.gauge({"nodefit_waiting_pods", "Rejected Pods that may be woken."})),
      decider_(&context.slow_lane, kReviewCacheBytes) {
  for (size_t i = 0; i < wakes_.size(); ++i) {
    wakes_[i] = &context.registry.counter({"nodefit_wakes_total", "Pods woken, by cause."},
                                          {{"cause", kWakeCauseNames[i]}});
  }
}

void Waker::Tell(Message message) {
  inbox_.Post(std::move(message));
  Poke();
}

void Waker::Rejected(const decision::Pod& pod, const decision::Decision& decision,
                     const cluster::View& view, size_t offered) {
  if (pod.uid.empty() || !view.config->waking.enabled || !view.config->Serves(pod.scheduler_name)) {
    return;
  }
  if (inbox_.size() >= kMaxPods) return turned_away_.Increment();
  auto copy = std::make_shared<decision::Pod>(pod);
  // At its first attempt, the scheduler has yet to mark it so.
  copy->unschedulable_since = std::min(pod.unschedulable_since, WallTime());
  copy->wants_tags_as_of = absl::InfinitePast();  // A review asks no registry.
  Tell([this, copy = PodPtr(std::move(copy)), outlook = Outlook::Of(pod, decision, view),
        windows = WindowsOf(offered, view), look_ups = decision.needs().pending_lookups,
        config = view.config->fingerprint] {
    Waiting* entry = FindOrAdd(copy->uid);
    if (entry == nullptr) return;
    entry->pod = copy;
    entry->config = config;
    entry->plan.Rejected(outlook, windows, Now());
    entry->waits_for_look_up = outlook.hold == matcher::Reason::kLookupPending;
    if (entry->waits_for_look_up) AwaitLookUps(*entry, look_ups);
    Reschedule(*entry);
  });
}

void Waker::Pending(const control::PendingPod& pending) {
  const auto& [pod, object, view, is_left_over] = pending;
  if (!view.config->Serves(pod.scheduler_name)) return;
  images::ImageStore::Reader images(context_.images);
  const decision::PodNeeds needs =
      decision::NeedsOf(pod, view, images, decision::TagsForScheduling(pod, *view.config));
  if (!is_left_over || !MayHaveBeenRejected(object, needs)) return;
  auto left = std::make_shared<decision::Pod>(pod);
  left->wants_tags_as_of = absl::InfinitePast();
  Tell([this, copy = PodPtr(std::move(left))] {
    Waiting* entry = FindOrAdd(copy->uid);
    if (entry == nullptr || entry->pod != nullptr) return;
    *entry = {copy, WakePlan::LeftWaiting(Now())};
  });
}

// Every Pod that is placed comes here, so the planner is left asleep unless some Pod is waiting.
void Waker::Forget(const std::string& uid) {
  constexpr size_t kMostUnread = 256;
  if (!uid.empty()) inbox_.Post([this, uid] { Drop(uid); });
  if (some_pod_waits_ || inbox_.size() > kMostUnread) Poke();
}

void Waker::AskMayPreempt(const std::string& uid, const matcher::Bitmap& candidates,
                          std::function<void(bool)> answer) {
  Tell([this, uid, candidates, answer = std::move(answer)] {
    Waiting* entry = Find(uid);
    const bool may = entry == nullptr || entry->plan.MayPreempt(candidates, Now());
    if (entry != nullptr && may) {
      entry->plan.Evicting(Now());
      Reschedule(*entry);
    }
    answer(may);
  });
}

Waker::Waiting* Waker::Find(const std::string& uid) {
  const auto found = waiting_.find(uid);
  return found != waiting_.end() ? &found->second : nullptr;
}

// Marks the Pod as due for a review, since the cluster may have changed while it was rejected.
Waker::Waiting* Waker::FindOrAdd(const std::string& uid) {
  if (waiting_.size() >= kMaxPods && !waiting_.contains(uid)) {
    turned_away_.Increment();
    return nullptr;
  }
  Waiting& entry = waiting_[uid];
  entry.reviewed_in = 0;
  some_unreviewed_ = true;
  return &entry;
}

void Waker::Drop(const std::string& uid) {
  wake_queue_.Remove(uid);
  waiting_.erase(uid);
}

void Waker::Reschedule(const Waiting& entry) {
  wake_queue_.Set(entry.pod->uid, entry.pod->ns, entry.plan.due(), entry.plan.rank());
}

void Waker::AwaitLookUps(Waiting& entry, const std::vector<images::ImageKey>& keys) {
  if (std::exchange(entry.subscribed, true)) return;
  context_.images.NotifyWhenDone(keys, [this, uid = entry.pod->uid] {
    Tell([this, uid] {
      Waiting* waiting = Find(uid);
      if (waiting == nullptr) return;
      waiting->subscribed = false;
      if (waiting->waits_for_look_up) waiting->plan.LookUpEnded(Now());
      Reschedule(*waiting);
    });
  });
}

absl::Duration Waker::Reconcile() {
  for (const Message& message : inbox_.TakeAll()) message();
  const absl::Time now = Now();
  NoteCircumstances(now);
  const absl::Time next_review = std::min(StartReview(now), next_forced_epoch_);
  const absl::Time next_wake = SendDueWakes(now);
  some_pod_waits_ = !waiting_.empty();
  waiting_count_.Set(static_cast<double>(waiting_.size()));
  return waiting_.empty() ? kIdle : std::min(next_wake, next_review) - now;
}

void Waker::NoteCircumstances(absl::Time now) {
  Circumstances present{context_.views.Latest(), context_.images.generation(),
                        context_.slow_lane.generation()};
  const config::Config& config = *present.view->config;
  const double rate = config.waking.per_second;
  if (circumstances_.view == nullptr || circumstances_.view->config->waking.per_second != rate) {
    rate_ = TokenBucket(rate, std::max(1.0, 2 * rate));
  }
  if (!config.waking.enabled) {
    waiting_.clear();
    wake_queue_ = {};
  }
  // Even if nothing changes, a review now and then keeps the waiting Pods' images in use.
  if (present == circumstances_ && now < next_forced_epoch_) return;
  next_forced_epoch_ = now + images::KeepInUseEvery(config);
  circumstances_ = std::move(present);
  ++epoch_;
  some_unreviewed_ = true;
}

void Waker::ReviewBy(absl::Time time) {
  next_forced_epoch_ = std::min(next_forced_epoch_, Now() + (time - WallTime()));
}

absl::Time Waker::StartReview(absl::Time now) {
  if (reviewing_) return absl::InfiniteFuture();  // A review that ends tells the planner.
  if (to_review_.empty()) {
    if (!some_unreviewed_) return absl::InfiniteFuture();
    if (now < next_pass_) return next_pass_;
    some_unreviewed_ = false;
    pass_started_ = now;
    absl::erase_if(waiting_, [now](const auto& each) { return each.second.plan.Finished(now); });
    for (const auto& [uid, entry] : waiting_) {
      // A new config may do without the image that a Pod waits for.
      const bool new_config = entry.config != circumstances_.view->config->fingerprint;
      if (entry.reviewed_in != epoch_ && (!entry.waits_for_look_up || new_config)) {
        to_review_.push_back(uid);
      }
    }
  }
  std::vector<PodPtr> pods;
  for (; !to_review_.empty() && pods.size() < kPodsPerReview; to_review_.pop_back()) {
    if (const Waiting* entry = Find(to_review_.back())) pods.push_back(entry->pod);
  }
  if (pods.empty()) return some_unreviewed_ ? now : absl::InfiniteFuture();
  reviewing_ = true;
  context_.queue.Add(reviewer_lane_, "", [this, pods = std::move(pods), epoch = epoch_] {
    Review(pods, epoch);
    return control::WorkQueue::kDone;
  });
  return absl::InfiniteFuture();
}

void Waker::Review(const std::vector<PodPtr>& pods, uint64_t epoch) {
  const cluster::ViewPtr view = context_.views.Latest();
  images::ImageStore::Reader images(context_.images);
  std::vector<Outlook> outlooks;
  outlooks.reserve(pods.size());
  absl::Time next_lapse = absl::InfiniteFuture();
  for (const PodPtr& pod : pods) {
    if (context_.queue.stopping()) return;
    const decision::Decision decision =
        decider_.Decide(*pod, *view, images, decision::TagsForScheduling(*pod, *view->config));
    outlooks.push_back(Outlook::Of(*pod, decision, *view));
    next_lapse = std::min(next_lapse, decision.needs().next_lapse());
  }
  Tell([this, pods, epoch, next_lapse, outlooks = std::move(outlooks),
        config = view->config->fingerprint] {
    ReviewBy(next_lapse);
    const absl::Time now = Now();
    for (size_t i = 0; i < pods.size(); ++i) {
      Waiting* entry = Find(pods[i]->uid);
      if (entry == nullptr || entry->pod != pods[i]) continue;
      entry->reviewed_in = epoch;
      entry->plan.Review(outlooks[i], now, /*new_config=*/entry->config != config);
      if (!outlooks[i].provisional) entry->config = config;
      Reschedule(*entry);
    }
    reviewing_ = false;
    // In a cluster that never stops changing, reviews get a fifth of one core, unless a pass is so
    // long that resting in proportion would keep Pods waiting.
    if (to_review_.empty())
      next_pass_ = now + std::min(4 * (now - pass_started_), absl::Seconds(2));
  });
}

absl::Time Waker::SendDueWakes(absl::Time now) {
  while (sending_ < kMaxSending) {
    if (rate_.Available(now) < 1) return rate_.NextToken(now);
    // One sender is kept for look-ups, in case the API server is slow.
    const std::optional<std::string> uid =
        wake_queue_.Pop(now, /*look_ups_only=*/sending_ == kMaxSending - 1);
    if (!uid) return wake_queue_.next_due();
    Waiting& entry = waiting_.at(*uid);
    rate_.Take(now);
    ++sending_;
    context_.queue.Add(sender_lane_, absl::StrCat(++sent_),
                       [this, pod = entry.pod, cause = entry.plan.cause()] {
                         Send(pod, cause);
                         return control::WorkQueue::kDone;
                       });
    entry.plan.Waking(now);
    Reschedule(entry);
  }
  return absl::InfiniteFuture();  // A sender that ends tells the planner.
}

void Waker::Send(const PodPtr& pod, WakeCause cause) {
  const absl::Status status =
      context_.api.Do(RetryPatch(*pod, WallTime(), context_.queue.stopping())).status();
  if (status.ok()) {
    wakes_[static_cast<size_t>(cause)]->Increment();
    Log(LogLevel::kDebug, "woke a Pod",
        {{"pod", pod->ns + "/" + pod->name},
         {"cause", kWakeCauseNames[static_cast<size_t>(cause)]}});
  }
  Tell([this, pod, cause, status] {
    --sending_;
    const bool is_news = send_failures_.IsNewFailure(status);
    if (status.ok()) return;
    if (kube::ResultOf(status) == kube::WriteResult::kConflict) return Drop(pod->uid);
    failures_.Increment();
    if (is_news) {
      Log(LogLevel::kWarning, "cannot wake a Pod",
          {{"pod", pod->ns + "/" + pod->name}, {"error", status.message()}});
    }
    Waiting* entry = Find(pod->uid);
    if (entry == nullptr || entry->pod != pod) return;
    entry->plan.WakeFailed(cause, Now());
    Reschedule(*entry);
  });
}

}  // namespace nodefit::scheduler
