#include "extender/images/look_ups/look_up_pool.h"

#include <chrono>

#include "extender/io/system/pacing.h"

namespace nodefit::images {

int64_t LookUpPool::Tally::Of(const std::string& name) const {
  const auto found = counts_.find(name);
  return found != counts_.end() ? found->second : 0;
}

void LookUpPool::Tally::Change(const std::string& name, int64_t by) {
  total_ += by;
  const int64_t count = counts_[name] += by;
  if (count == 0) counts_.erase(name);
}

void LookUpPool::Stop() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  threads_.JoinAll();
}

bool LookUpPool::Add(const Owner& owner, std::function<Strain()> work) {
  const MutexLock lock(mutex_);
  if (MayStart(owner)) {
    Start({owner, std::move(work)});
    return true;
  }
  if (queued_by_namespace_.total() >= kMaxQueued ||
      queued_by_namespace_.Of(owner.ns) >= kMaxQueuedOfOneNamespace) {
    return false;
  }
  queued_by_namespace_.Change(owner.ns, 1);
  queues_[static_cast<size_t>(owner.kind)].Push(owner, {owner, std::move(work)});
  return true;
}

void LookUpPool::SetConfig(config::ConfigPtr config) {
  const MutexLock lock(mutex_);
  config_ = std::move(config);
  StartWhatMay();
}

bool LookUpPool::MayStart(const Owner& owner) const {
  if (stopping_) return false;
  const int64_t per_host = places_.Of(owner.host, config_->lookups.max_per_host);
  if (owner.kind == Kind::kTagCheck) {
    return tag_checks_by_host_.total() < kMaxRunningTagChecks &&
           tag_checks_by_host_.Of(owner.host) < per_host &&
           tag_checks_by_namespace_.Of(owner.ns) < kMaxRunningTagChecks / 4;
  }
  const int64_t free_at_host = per_host - running_by_host_.Of(owner.host);
  if (free_at_host <= 0 || running_by_host_.total() >= kMaxRunning) return false;
  // A host's last place is kept for a namespace that has nothing running there, so that another's
  // burst does not delay it at all. With very few places that would cost too much.
  if (free_at_host == 1 && per_host >= 4 &&
      (owner.kind == Kind::kRefresh ||
       running_by_namespace_and_host_.Of(owner.ns + " " + owner.host) != 0)) {
    return false;
  }
  return config_->registries.hosts.contains(owner.host) ||
         (running_by_host_.total() < kMaxRunningForUnlistedHosts &&
          running_by_namespace_.Of(owner.ns) < kMaxRunningOfOneNamespace);
}

void LookUpPool::CountRunning(const Owner& owner, int64_t by) {
  if (owner.kind == Kind::kTagCheck) {
    tag_checks_by_host_.Change(owner.host, by);
    return tag_checks_by_namespace_.Change(owner.ns, by);
  }
  running_by_host_.Change(owner.host, by);
  running_by_namespace_.Change(owner.ns, by);
  running_by_namespace_and_host_.Change(owner.ns + " " + owner.host, by);
}

void LookUpPool::Start(Job job) {
  CountRunning(job.owner, 1);
  started_.push_back(std::move(job));
  changed_.notify_one();
  if (thread_count_ >= running_by_host_.total() + tag_checks_by_host_.total()) return;
  // Failing that, the job waits for a thread that is running, or for the next one to start.
  const bool has_started = threads_.Start([this] {
    while (const std::optional<Job> next = AwaitJob()) {
      const absl::Time began = SteadyNow();
      const Strain strain = next->work();
      const MutexLock lock(mutex_);
      End(next->owner, strain, began);
    }
  });
  if (has_started) ++thread_count_;
}

void LookUpPool::End(const Owner& owner, Strain strain, absl::Time began) {
  const absl::Time now = SteadyNow();
  const int64_t most = config_->lookups.max_per_host;
  // One place may be kept free; see MayStart().
  const bool was_full = running_by_host_.Of(owner.host) + 1 >= places_.Of(owner.host, most);
  if (strain == Strain::kSome) places_.NoteStrain(owner.host, most, began, now);
  if (strain == Strain::kNone && was_full && owner.kind == Kind::kAwaited)
    places_.NoteKeptUp(owner.host, most, now);
  CountRunning(owner, -1);
  StartWhatMay();
  if (running_by_host_.Of(owner.host) == 0) places_.NoteIdle(owner.host, now);
}

void LookUpPool::StartWhatMay() {
  const auto may_start = [this](const Owner& owner) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return MayStart(owner);  // Pop() calls this at once, under our lock.
  };
  for (FairQueue<Owner, Job>& queue : queues_) {
    while (std::optional<Job> job = queue.Pop(may_start)) {
      queued_by_namespace_.Change(job->owner.ns, -1);
      Start(*std::move(job));
    }
  }
}

std::optional<LookUpPool::Job> LookUpPool::AwaitJob() {
  const MutexLock lock(mutex_);
  const auto give_up_at = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (started_.empty() && !stopping_ && std::chrono::steady_clock::now() < give_up_at)
    changed_.wait_until(mutex_, give_up_at);
  if (stopping_ || started_.empty()) {
    --thread_count_;
    return std::nullopt;
  }
  Job job = std::move(started_.front());
  started_.pop_front();
  return job;
}

}  // namespace nodefit::images
