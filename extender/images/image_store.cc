#include "extender/images/image_store.h"

#include <algorithm>
#include <future>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "extender/base/log.h"
#include "extender/base/pacing.h"

namespace nodefit::images {
namespace {

constexpr metrics::Family kLookups = {"nodefit_lookups_total", "Registry look-ups, by result."};
constexpr metrics::Family kCacheRequests = {"nodefit_image_cache_requests_total",
                                            "Requests for an image's needs; a miss is pending."};

// Pod authors can name any number of hosts that hang. Those never get the last threads.
constexpr size_t kThreadsForListedHosts = 16;

// An image counts as in use for this many refresh intervals after a Pod last asked for it.
constexpr int kIntervalsInUse = 5;

// A few bytes of pattern can compile to a great many.
size_t SpecBytes(const oci::Image& image, const ImageNeeds& needs) {
  size_t bytes = image.artifact.spec.size();
  for (const oci::PlatformManifest& each : image.manifests) bytes += each.artifact.spec.size();
  needs.ForEachSpec([&](const matcher::Program& each) { bytes += each.spec().pattern_bytes; });
  return bytes;
}

}  // namespace

absl::Duration RetryDelay(const absl::Status& failure, int failures,
                          absl::Duration refresh_interval) {
  absl::Duration longest = refresh_interval * 0.8;
  // Pods are often created before the push has ended, and until it is seen they go unchecked.
  constexpr int kEagerRetries = 60;
  if (absl::IsNotFound(failure) && failures < kEagerRetries) {
    longest = std::min(longest, absl::Seconds(4));
  }
  return Backoff(failures, absl::Seconds(1), longest);
}

// Guarded by the store's lock, except for the two constants.
struct ImageStore::Entry {
  const ImageKey key;
  const std::string name;
  ImageState state;
  std::shared_ptr<const oci::Image> image;  // What state.needs was made from.
  bool scheduled = false;                   // Queued or running.
  bool waited_for = false;
  bool disk_was_read = false;
  int failures = 0;
  absl::Time used;
  absl::Time pending_since;
  absl::Time finished = absl::InfinitePast();
  absl::Time next_refresh;
  std::vector<std::function<void()>> waiters;
};

struct ImageStore::Result {
  absl::Status failure;
  std::shared_ptr<const oci::Image> image;
  std::shared_ptr<const ImageNeeds> needs;
  bool overdue = false;  // Stands in for a look-up that has not ended.
};

ImageStore::ImageStore(config::ConfigPtr config, LookUp look_up, DiskCache disk,
                       metrics::Registry& registry)
    : look_up_(std::move(look_up)),
      disk_(std::move(disk)),
      registry_(registry),
      hits_(registry.counter(kCacheRequests, {{"result", "hit"}})),
      misses_(registry.counter(kCacheRequests, {{"result", "miss"}})),
      entry_count_(registry.gauge({"nodefit_image_cache_entries", "Images in the cache."})),
      duration_(registry.histogram({"nodefit_lookup_duration_seconds", "Time of one look-up."})),
      config_(std::move(config)) {
  for (const char* result : {"spec", "no_spec"}) registry.counter(kLookups, {{"result", result}});
  for (const char* result : kFailureKinds) registry.counter(kLookups, {{"result", result}});
  maintenance_.Start([this] {
    Maintain();
    return absl::Milliseconds(250);
  });
}

ImageStore::~ImageStore() {
  maintenance_.Stop();
  {
    const std::lock_guard lock(mutex_);
    work_.notify_all();
  }
  for (std::thread& thread : threads_) thread.join();
}

bool ImageStore::InUse(const Entry& entry, absl::Time now) const {
  return now - entry.used < kIntervalsInUse * config_->lookups.refresh_interval;
}

ImageState ImageStore::Get(const ImageKey& key) {
  std::string name = key.ToString();
  const absl::Time now = SteadyNow();
  const std::lock_guard lock(mutex_);
  EntryPtr& entry = entries_[name];
  if (entry == nullptr) entry = std::make_shared<Entry>(Entry{key, std::move(name)});
  // An idle entry was not refreshed, so its tag may have moved long ago.
  const bool outdated =
      entry->finished == absl::InfinitePast() ||
      (!InUse(*entry, now) && now - entry->finished > config_->lookups.refresh_interval);
  entry->used = now;
  if (outdated && !entry->state.pending) {
    entry->state.pending = true;
    entry->pending_since = now;
    entry->waited_for = false;
    Enqueue(entry);
  }
  (entry->state.pending ? misses_ : hits_).Increment();
  return entry->state;
}

std::vector<ImageStore::Entry*> ImageStore::PendingAmong(const std::vector<ImageKey>& keys) const {
  std::vector<Entry*> pending;
  for (const ImageKey& key : keys) {
    const auto found = entries_.find(key.ToString());
    if (found != entries_.end() && found->second->state.pending)
      pending.push_back(found->second.get());
  }
  return pending;
}

bool ImageStore::ClaimWait(const std::vector<ImageKey>& keys) {
  const std::lock_guard lock(mutex_);
  const std::vector<Entry*> pending = PendingAmong(keys);
  if (std::any_of(pending.begin(), pending.end(), [](Entry* each) { return each->waited_for; })) {
    return false;
  }
  for (Entry* entry : pending) entry->waited_for = true;
  return true;
}

void ImageStore::NotifyWhenDone(const std::vector<ImageKey>& keys, std::function<void()> done) {
  std::unique_lock lock(mutex_);
  const std::vector<Entry*> pending = PendingAmong(keys);
  const auto left = std::make_shared<std::atomic<size_t>>(pending.size() + 1);
  const auto count_down = [left, done = std::move(done)] {
    if (--*left == 0) done();
  };
  for (Entry* entry : pending) entry->waiters.emplace_back(count_down);
  lock.unlock();
  count_down();
}

void ImageStore::Await(const std::vector<ImageKey>& keys) {
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> finished = done->get_future();
  NotifyWhenDone(keys, [done] { done->set_value(); });
  finished.wait();
}

void ImageStore::SetConfig(config::ConfigPtr config) {
  const std::lock_guard lock(mutex_);
  config_ = std::move(config);
  // The change may be what a failing look-up needs, or a shorter interval.
  for (auto& [name, entry] : entries_) {
    entry->next_refresh =
        entry->state.failure.ok()
            ? std::min(entry->next_refresh, entry->finished + config_->lookups.refresh_interval)
            : absl::InfinitePast();
  }
}

void ImageStore::Enqueue(const EntryPtr& entry) {
  if (std::exchange(entry->scheduled, true)) return;
  (entry->state.pending ? urgent_ : refreshes_).push_back(entry);
  // Threads are added as hosts need them, so that one slow host cannot occupy them all.
  const auto running = running_by_host_.find(entry->key.reference.host);
  const bool host_is_full =
      running != running_by_host_.end() && running->second >= config_->lookups.max_per_host;
  if (idle_threads_ == 0 && !host_is_full && threads_.size() < kMaxThreads) {
    ++idle_threads_;
    threads_.emplace_back([this] { Work(); });
  }
  work_.notify_one();
}

ImageStore::EntryPtr ImageStore::TakeJob() {
  const bool scarce = threads_.size() - idle_threads_ >= kMaxThreads - kThreadsForListedHosts;
  for (std::deque<EntryPtr>* queue : {&urgent_, &refreshes_}) {
    const auto job = std::find_if(queue->begin(), queue->end(), [&](const EntryPtr& entry) {
      if (scarce && !config_->registries.hosts.contains(entry->key.reference.host)) return false;
      const auto running = running_by_host_.find(entry->key.reference.host);
      return running == running_by_host_.end() || running->second < config_->lookups.max_per_host;
    });
    if (job == queue->end()) continue;
    EntryPtr entry = std::move(*job);
    queue->erase(job);
    return entry;
  }
  return nullptr;
}

void ImageStore::Work() {
  std::unique_lock lock(mutex_);
  while (!maintenance_.stopping()) {
    const EntryPtr entry = TakeJob();
    if (entry == nullptr) {
      work_.wait(lock);
      continue;
    }
    const std::string& host = entry->key.reference.host;
    ++running_by_host_[host];
    // One thread stays free for what is still queued.
    if (--idle_threads_ == 0 && threads_.size() < kMaxThreads &&
        !(urgent_.empty() && refreshes_.empty())) {
      ++idle_threads_;
      threads_.emplace_back([this] { Work(); });
    }
    lock.unlock();
    Run(entry);
    lock.lock();
    ++idle_threads_;
    entry->scheduled = false;
    if (--running_by_host_[host] == 0) running_by_host_.erase(host);
  }
}

void ImageStore::RestoreFromDisk(Entry& entry) {
  {
    const std::lock_guard lock(mutex_);
    if (entry.disk_was_read) return;
  }
  std::optional<oci::Image> saved = disk_.Load(entry.name);
  const auto needs = saved ? compiler_.Compile(*saved).value_or(nullptr) : nullptr;
  const std::lock_guard lock(mutex_);
  if (std::exchange(entry.disk_was_read, true) || needs == nullptr) return;
  entry.image = std::make_shared<const oci::Image>(*std::move(saved));
  entry.state.needs = needs;
}

void ImageStore::Run(const EntryPtr& entry) {
  RestoreFromDisk(*entry);
  std::unique_lock lock(mutex_);
  const config::ConfigPtr config = config_;
  Result result{.image = entry->image, .needs = entry->state.needs};
  const bool first = entry->finished == absl::InfinitePast();
  lock.unlock();

  const absl::Time start = SteadyNow();
  absl::StatusOr<oci::Image> image =
      look_up_(*config, entry->key, result.image.get(), maintenance_.stopping());
  if (maintenance_.stopping()) return;
  duration_.Observe(SteadyNow() - start);
  result.failure = image.status();
  const bool changed = image.ok() && (result.image == nullptr || *image != *result.image);
  if (changed) {
    auto needs = compiler_.Compile(*image);
    if (needs.ok() && SpecBytes(*image, **needs) > kMaxSpecBytesOfImage) {
      needs =
          absl::OutOfRangeError(absl::StrCat("its specs and compiled patterns exceed the limit of ",
                                             kMaxSpecBytesOfImage >> 20, " MiB"));
    }
    result = {needs.status(), std::make_shared<const oci::Image>(*std::move(image)),
              needs.value_or(nullptr)};
  }
  Finish(*entry, result);
  // Saving an unchanged image once keeps it from being pruned as old.
  if (result.failure.ok() && (changed || first)) disk_.Save(entry->name, *result.image);
}

void ImageStore::Finish(Entry& entry, const Result& result) {
  const char* kind = FailureKind(result.failure);
  if (result.failure.ok()) kind = result.needs->HasSpec() ? "spec" : "no_spec";
  metrics::Counter& outcomes = registry_.counter(kLookups, {{"result", kind}});

  std::unique_lock lock(mutex_);
  if (result.overdue && !entry.state.pending) return;
  outcomes.Increment();
  const ImageState before = entry.state;
  const absl::Duration interval = config_->lookups.refresh_interval;
  entry.finished = SteadyNow();
  entry.state.pending = false;
  entry.state.failure = result.failure;
  if (result.failure.ok()) {
    entry.image = result.image;
    entry.state.needs = result.needs;
    entry.failures = 0;
    // Early, so that the refresh has ended when the interval has.
    entry.next_refresh = entry.finished + interval * 0.6 + Jittered(interval * 0.2);
  } else {
    entry.failures = std::min(entry.failures + 1, 100);
    entry.next_refresh = entry.finished + RetryDelay(result.failure, entry.failures, interval);
  }
  if (before.pending || before.needs != entry.state.needs || before.failure != result.failure) {
    ++generation_;
  }
  const std::vector<std::function<void()>> waiters = std::exchange(entry.waiters, {});
  lock.unlock();

  for (const std::function<void()>& waiter : waiters) waiter();
  if (!result.failure.ok() && before.failure.code() != result.failure.code()) {
    Log(LogLevel::kWarning, "cannot look up an image",
        {{"image", entry.key.reference.ToString()},
         {"cause", kind},
         {"error", result.failure.message()}});
  }
}

// Dropping a spec that is in use loses its last good result, so those go last. Among them room is
// made at the cost of the largest, so that one tenant's specs do not push out everybody's.
void ImageStore::Evict(absl::Time now) {
  const auto bytes_of = [](const Entry& entry) {
    return entry.image != nullptr ? SpecBytes(*entry.image, *entry.state.needs) : 0;
  };
  size_t spec_bytes = 0;
  for (const auto& [name, entry] : entries_) spec_bytes += bytes_of(*entry);
  if (entries_.size() <= kMaxEntries && spec_bytes <= kMaxSpecBytes) return;

  struct Candidate {
    const Entry* entry;
    size_t bytes;
    size_t bytes_in_use;
  };
  std::vector<Candidate> candidates;
  for (const auto& [name, entry] : entries_) {
    if (entry->scheduled) continue;
    const size_t bytes = bytes_of(*entry);
    candidates.push_back({entry.get(), bytes, InUse(*entry, now) ? bytes : 0});
  }
  const auto rank = [](const Candidate& each) {
    return std::tuple(each.bytes_in_use != 0, kMaxSpecBytes - each.bytes_in_use, each.entry->used);
  };
  std::sort(candidates.begin(), candidates.end(),
            [&](const Candidate& a, const Candidate& b) { return rank(a) < rank(b); });
  for (const auto& [entry, bytes, bytes_in_use] : candidates) {
    // Small specs cannot pass the limit by themselves; large ones that are being refreshed may.
    const bool large = bytes > kMaxSpecBytes / kMaxEntries;
    if (entries_.size() <= kMaxEntries && !(large && spec_bytes > kMaxSpecBytes)) continue;
    spec_bytes -= bytes;
    entries_.erase(entries_.find(entry->name));
  }
}

void ImageStore::Maintain() {
  const absl::Time now = SteadyNow();
  std::vector<EntryPtr> overdue;
  std::unique_lock lock(mutex_);
  const absl::Duration timeout = config_->registries.timeout;
  for (const auto& [name, entry] : entries_) {
    if (entry->state.pending) {
      Enqueue(entry);
      // A look-up that began at once reports its own deadline, and its own cause, first.
      if (now - entry->pending_since > timeout + absl::Milliseconds(250)) overdue.push_back(entry);
    } else if (now >= entry->next_refresh && InUse(*entry, now)) {
      Enqueue(entry);
    }
  }
  Evict(now);
  entry_count_.Set(static_cast<double>(entries_.size()));
  lock.unlock();

  for (const EntryPtr& entry : overdue) {
    RestoreFromDisk(*entry);
    Finish(*entry,
           {.failure = absl::DeadlineExceededError(absl::StrCat(
                entry->key.reference.host, ": no answer within ", absl::FormatDuration(timeout))),
            .overdue = true});
  }
  if (now >= next_prune_) {
    disk_.Prune();
    next_prune_ = now + absl::Minutes(10);
  }
}

}  // namespace nodefit::images
