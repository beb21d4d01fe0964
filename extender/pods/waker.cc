#include "extender/pods/waker.h"

#include "absl/time/clock.h"
#include "extender/base/log.h"
#include "matcher/doc/json.h"

namespace nodefit::pods {
namespace {

// In the order of WakeCause.
constexpr std::array<const char*, 7> kWakeCauseNames = {
    "lookup", "node", "sample", "startup", "config", "unanswered", "eviction"};

// An offer counts as a sample only if it has about a sample's size. A smaller one is all the
// nodes that have room, so a fitting node that is missing from it is full.
size_t WindowsOf(size_t offered, const cluster::View& view) {
  const size_t nodes = view.index->node_count();
  const size_t sample = SampleSize(nodes, view.config->waking.percentage_of_nodes_to_score);
  if (offered == 0 || sample >= nodes || offered < sample - sample / 20) return 0;
  return (nodes + offered - 1) / offered;
}

}  // namespace

Waker::Waker(kube::ApiClient& api, Published<cluster::View>& views, images::ImageStore& images,
             policy::SlowLane& slow_lane, metrics::Registry& registry)
    : api_(api),
      views_(views),
      images_(images),
      slow_lane_(slow_lane),
      failures_(registry.counter({"nodefit_wake_failures_total", "Wakes that could not be sent."})),
      waiting_count_(registry.gauge({"nodefit_waiting_pods", "Rejected Pods that may be woken."})),
      decider_(images, &slow_lane) {
  for (size_t i = 0; i < wakes_.size(); ++i) {
    wakes_[i] = &registry.counter({"nodefit_wakes_total", "Pods woken, by cause."},
                                  {{"cause", kWakeCauseNames[i]}});
  }
  loop_.Start([this] { return Step(); });
}

void Waker::Rejected(const policy::Pod& pod, const policy::Decision& decision,
                     const cluster::View& view, size_t offered) {
  if (pod.uid.empty() || !view.config->waking.enabled || !view.config->Serves(pod.scheduler_name)) {
    return;
  }
  auto copy = std::make_shared<const policy::Pod>(pod);
  Prospect prospect = Prospect::Of(decision);
  {
    const std::lock_guard lock(mutex_);
    if (waiting_.size() >= kMaxPods && !waiting_.contains(pod.uid)) return;
    Waiting& entry = waiting_[pod.uid];
    entry.pod = std::move(copy);
    entry.plan.Rejected(std::move(prospect), WindowsOf(offered, view), SteadyNow());
    ++entry.rejections;
    entry.reviewed = false;
  }
  loop_.Nudge();
}

void Waker::LeftWaiting(const policy::Pod& pod) {
  Waiting entry{std::make_shared<const policy::Pod>(pod), WakePlan::LeftWaiting(SteadyNow())};
  {
    const std::lock_guard lock(mutex_);
    if (waiting_.size() < kMaxPods) waiting_.emplace(pod.uid, std::move(entry));
  }
  loop_.Nudge();
}

void Waker::Forget(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  waiting_.erase(uid);
}

bool Waker::MayPreempt(const std::string& uid, const matcher::Bitmap& candidates) {
  const std::lock_guard lock(mutex_);
  const auto found = waiting_.find(uid);
  if (found == waiting_.end()) return true;
  WakePlan& plan = found->second.plan;
  if (!plan.MayPreempt(candidates)) return false;
  plan.Evicting(SteadyNow());
  return true;
}

absl::Duration Waker::Step() {
  const cluster::ViewPtr view = views_.Latest();
  const absl::Time now = SteadyNow();
  if (view->config != config_) {
    const double rate = view->config->waking.per_second;
    rate_ = TokenBucket(rate, std::max(1.0, 2 * rate));
    const std::lock_guard lock(mutex_);
    // The new config may infer other features from a Pod, which only a filter call can show.
    if (config_ != nullptr) {
      for (auto& [uid, entry] : waiting_) entry.plan.ConfigChanged(now);
    }
    config_ = view->config;
  }
  if (!config_->waking.enabled) {
    const std::lock_guard lock(mutex_);
    waiting_.clear();
  }

  // The forced review keeps the waiting Pods' images in use.
  const std::array<uint64_t, 3> state = {2 * view->index->version() + (view->synced ? 1 : 0),
                                         images_.generation(), slow_lane_.generation()};
  const bool everything =
      now >= next_review_ && (state != reviewed_state_ || now >= forced_review_);
  Review(*view, everything);
  if (everything) {
    reviewed_state_ = state;
    next_review_ = now + 10 * (SteadyNow() - now);
    forced_review_ = now + std::min(config_->lookups.refresh_interval, absl::Seconds(10));
  }
  if (WakeOne(SteadyNow())) return absl::ZeroDuration();
  const std::lock_guard lock(mutex_);
  return waiting_.empty() ? absl::Seconds(1) : absl::Milliseconds(20 + waiting_.size() / 50);
}

void Waker::Review(const cluster::View& view, bool everything) {
  std::vector<std::pair<std::shared_ptr<const policy::Pod>, uint64_t>> pods;
  {
    const absl::Time now = SteadyNow();
    const std::lock_guard lock(mutex_);
    absl::erase_if(waiting_, [now](const auto& each) { return each.second.plan.Finished(now); });
    for (const auto& [uid, entry] : waiting_) {
      if (everything || !entry.reviewed) pods.emplace_back(entry.pod, entry.rejections);
    }
    waiting_count_.Set(static_cast<double>(waiting_.size()));
  }
  for (const auto& [pod, rejections] : pods) {
    Prospect prospect = Prospect::Of(decider_.Decide(*pod, view));
    const std::lock_guard lock(mutex_);
    const auto found = waiting_.find(pod->uid);
    if (found == waiting_.end() || found->second.rejections != rejections) continue;
    found->second.plan.Review(std::move(prospect), SteadyNow());
    found->second.reviewed = true;
  }
}

bool Waker::WakeOne(absl::Time now) {
  std::unique_lock lock(mutex_);
  // Sweeps go last, so that Pods that fit nowhere in the sample cannot hold up ordinary ones.
  const auto rank = [](const WakePlan& plan) {
    return std::pair(plan.cause() == WakeCause::kSample, plan.due());
  };
  Waiting* first = nullptr;
  for (auto& [uid, entry] : waiting_) {
    if (entry.plan.due() > now) continue;
    if (first == nullptr || rank(entry.plan) < rank(first->plan)) first = &entry;
  }
  if (first == nullptr || !rate_.Take(now)) return false;
  const std::shared_ptr<const policy::Pod> pod = first->pod;
  const WakeCause cause = first->plan.cause();
  first->plan.Waking(now);
  lock.unlock();

  const absl::Status status = Patch(*pod);
  if (status.ok()) {
    wakes_[static_cast<size_t>(cause)]->Increment();
    Log(LogLevel::kDebug, "woke a Pod",
        {{"pod", pod->ns + "/" + pod->name},
         {"cause", kWakeCauseNames[static_cast<size_t>(cause)]}});
  } else if (absl::IsNotFound(status) || absl::IsAborted(status)) {
    Forget(pod->uid);
  } else {
    failures_.Increment();
    if (status.code() != last_failure_) {
      Log(LogLevel::kWarning, "cannot wake a Pod",
          {{"pod", pod->ns + "/" + pod->name}, {"error", status.message()}});
    }
    lock.lock();
    const auto found = waiting_.find(pod->uid);
    if (found != waiting_.end()) found->second.plan.WakeFailed(SteadyNow());
  }
  last_failure_ = status.code();
  return true;
}

absl::Status Waker::Patch(const policy::Pod& pod) {
  using doc::Value;
  const std::string now =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone());
  const Value annotations = Value::Map().SetText(policy::kRetryAnnotation, now);
  // With the uid, a new Pod of the same name is left alone.
  const Value metadata = Value::Map().SetText("uid", pod.uid).Set("annotations", annotations);
  return api_
      .Do({.method = "PATCH",
           .path = kube::CorePath(pod.ns, "pods", pod.name),
           .body = doc::ToJson(Value::Map().Set("metadata", metadata)),
           .content_type = "application/merge-patch+json",
           .timeout = absl::Seconds(5),
           .cancelled = &loop_.stopping()})
      .status();
}

}  // namespace nodefit::pods
