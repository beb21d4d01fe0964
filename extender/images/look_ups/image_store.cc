#include "extender/images/look_ups/image_store.h"

#include <algorithm>
#include <future>
#include <utility>

#include "absl/time/clock.h"
#include "extender/images/look_ups/eviction.h"
#include "extender/io/metrics/limits.h"
#include "extender/io/system/pacing.h"

namespace nodefit::images {
namespace {

constexpr metrics::Family kCacheRequests = {"nodefit_image_cache_requests_total",
                                            "Requests for an image's needs; a miss is pending."};

// An image that was out of use has not been refreshed, so it may have changed long ago.
bool IsOutdated(const ImageRecord& record, absl::Duration refresh_interval, absl::Time now) {
  return now - record.finished > refresh_interval &&
         (!record.has_finished() || !record.InUse(refresh_interval, now));
}

bool LacksConfig(const ImageRecord& record, const Requester& requester) {
  return record.state.needs != nullptr &&
         !((record.state.needs->lacking_configs & requester.configs_for) - record.configs_tried)
              .empty();
}

// Whether the record cannot answer until a whole look-up has ended.
bool AwaitsLookUp(const ImageRecord& record, const Requester& requester,
                  absl::Duration refresh_interval, absl::Time now) {
  return record.state.pending || IsOutdated(record, refresh_interval, now) ||
         LacksConfig(record, requester);
}

bool WantsTagCheck(const ImageRecord& record, const ImageKey& key, const Requester& requester,
                   absl::Duration trusted_for, absl::Time now) {
  const absl::Duration age = now - record.tag_checked;
  return age > trusted_for && key.reference.digest.empty() && record.state.needs != nullptr &&
         (requester.checks_any_tag || record.state.needs->HasSpec() ||
          record.state.needs->HasCudaVariables()) &&
         absl::Now() - age < requester.wants_tags_as_of;
}

}  // namespace

ImageStore::ImageStore(config::ConfigPtr config, LookUp look_up, DiskCache disk,
                       metrics::Registry& registry)
    : look_up_(std::move(look_up)),
      disk_(std::move(disk)),
      registry_(registry),
      hits_(registry.counter(kCacheRequests, {{"result", "hit"}})),
      misses_(registry.counter(kCacheRequests, {{"result", "miss"}})),
      not_queued_(metrics::LimitsReached(registry, "queued_look_ups")),
      evicted_(metrics::LimitsReached(registry, "cached_images")),
      pruned_(metrics::LimitsReached(registry, "cache_files")),
      entry_count_(registry.gauge({"nodefit_image_cache_entries", "Images in the cache."})),
      duration_(registry.histogram({"nodefit_lookup_duration_seconds", "Time of one look-up."})),
      tables_(std::make_shared<const StateTable>()),
      pool_(config) {
  RegisterResults();
  SetConfig(std::move(config));
  maintenance_.Start([this] { return Maintain(); });
}

ImageStore::~ImageStore() { Stop(); }

void ImageStore::Stop() {
  maintenance_.Stop();  // The look-ups watch its flag.
  pool_.Stop();
}

ImageState ImageStore::Reader::Get(const ImageKey& key, const Requester& requester) {
  const absl::Time now = SteadyNow();
  const StateTable& table = *tables_.Get();
  const ImageRecord* record = table.Find(table.NameFor(key));
  if (record == nullptr || AwaitsLookUp(*record, requester, table.refresh_interval, now) ||
      WantsTagCheck(*record, key, requester, table.tags_trusted_for, now)) {
    const MutexLock lock(store_.mutex_);
    ImageState state = store_.GetAndSchedule(key, requester);
    (state.pending ? store_.misses_ : store_.hits_).Increment();
    return state;
  }
  record->MarkUsed(now);
  store_.hits_.Increment();
  return record->state;
}

std::optional<ImageState> ImageStore::Reader::LastResult(const ImageKey& key) {
  const StateTable& table = *tables_.Get();
  const ImageRecord* record = table.Find(table.NameFor(key));
  if (record == nullptr || !record->has_finished()) return std::nullopt;
  return ImageState{.needs = record->state.needs, .failure = record->state.failure};
}

ImageState ImageStore::GetAndSchedule(const ImageKey& key, const Requester& requester) {
  const std::string name = table_.NameFor(key);
  std::string own_name = key.ToString();
  const bool follows = name != own_name;
  const auto known = entries_.find(name);
  const EntryPtr entry =
      known != entries_.end()
          ? known->second
          : std::make_shared<Entry>(Entry{follows ? key.WithoutCredentials() : key, name});
  ImageState state = StateOf(entry, requester);
  if (follows && state.pending && entry->under_way()) {
    entry->followers.try_emplace(std::move(own_name), key, std::string(requester.ns));
  }
  return state;
}

ImageState ImageStore::StateOf(const EntryPtr& entry, const Requester& requester) {
  using enum LookUpPool::Kind;
  const absl::Time now = SteadyNow();
  ImageRecord& record = entry->record;
  if (!requester.configs_for.empty()) entry->configs_for = requester.configs_for;

  // Maintain() paces the retries. Their failures are not shown, since nothing follows from them
  // yet.
  if (entry->retrying()) {
    record.MarkUsed(now);
    return {.pending = true};
  }
  if (AwaitsLookUp(record, requester, table_.refresh_interval, now)) {
    // Where the queue is full, the image is pending with nothing under way, until it is asked for
    // again. A wait in our own queue is never a failed look-up, which would lift its checks.
    if (!Schedule(entry, kAwaited, requester.ns)) return {.pending = true};
    record.MarkUsed(now);
    entry->awaited_by = std::string(requester.ns);
    if (!std::exchange(record.state.pending, true)) {
      entries_.emplace(entry->name, entry);
      entry->wait_claimed = false;
      Publish(*entry);
    }
    return record.state;
  }

  record.MarkUsed(now);
  ImageState state = record.state;
  if (WantsTagCheck(record, entry->key, requester, table_.tags_trusted_for, now)) {
    entry->awaited_by = std::string(requester.ns);
    if (!entry->checking_tag() && Schedule(entry, kTagCheck, requester.ns)) {
      entry->tag_check_ends = now + kLongestTagCheck;
      entry->wait_claimed = false;
    }
    if (entry->tag_moved) WaitForMovedTag(*entry);
    state.pending = entry->checking_tag() || entry->tag_moved;
  }
  return state;
}

// Returns whether a look-up is running or queued.
bool ImageStore::Schedule(const EntryPtr& entry, LookUpPool::Kind kind, absl::string_view ns) {
  LookUpPool::Owner owner{kind, std::string(ns), entry->key.reference.host};
  if (entry->running || entry->queued_for.contains(owner)) return true;
  if (pool_.Add(owner,
                [this, entry, round = entry->round, kind] { return Run(*entry, round, kind); })) {
    entry->queued_for.insert(std::move(owner));
  } else {
    not_queued_.Increment();
  }
  return !entry->queued_for.empty();
}

void ImageStore::PublishTable() { tables_.Publish(std::make_shared<const StateTable>(table_)); }

void ImageStore::Publish(const Entry& entry) {
  table_.Put(entry.name, entry.record);
  PublishTable();
  if (std::exchange(signalled_generation_, generation_) != generation_) changed_.Send();
}

// Publishes the entry as no longer pending for anyone. Call the result without the lock.
Waiters ImageStore::EndWaits(Entry& entry) {
  ImageState& state = entry.record.state;
  state.pending = false;
  state.unchecked_until = entry.known.has_gap || state.spec_is_unknown()
                              ? absl::InfiniteFuture()
                              : std::min(state.unchecked_until, SteadyNow());
  entry.failing_since = absl::InfiniteFuture();
  entry.record.tag_checked = SteadyNow();
  entry.tag_check_ends = absl::InfiniteFuture();
  Publish(entry);
  return std::exchange(entry.waiters, {});
}

std::vector<Entry*> ImageStore::AwaitedAmong(const std::vector<ImageKey>& keys) const {
  std::vector<Entry*> awaited;
  for (const ImageKey& key : keys) {
    const auto found = entries_.find(table_.NameFor(key));
    if (found == entries_.end()) continue;
    Entry& entry = *found->second;
    if (entry.record.state.pending || entry.checking_tag()) awaited.push_back(&entry);
  }
  return awaited;
}

bool ImageStore::ClaimWait(const std::vector<ImageKey>& keys, bool also_for_tags) {
  const MutexLock lock(mutex_);
  const std::vector<Entry*> awaited = AwaitedAmong(keys);
  for (const Entry* entry : awaited) {
    if (entry->wait_claimed || ((entry->checking_tag() || entry->tag_moved) && !also_for_tags))
      return false;
  }
  for (Entry* entry : awaited) entry->wait_claimed = true;
  return true;
}

void ImageStore::NotifyWhenDone(const std::vector<ImageKey>& keys, std::function<void()> done) {
  {
    const MutexLock lock(mutex_);
    if (const std::vector<Entry*> awaited = AwaitedAmong(keys); !awaited.empty()) {
      // An anonymous look-up may end by starting the key's own, which is then waited for too.
      if (table_.anonymous_first) {
        done = [this, keys, then = std::move(done)] { NotifyWhenDone(keys, then); };
      }
      const auto shared = std::make_shared<std::pair<std::atomic<size_t>, std::function<void()>>>(
          awaited.size(), std::move(done));
      for (Entry* entry : awaited) {
        entry->waiters.emplace_back([shared] {
          if (--shared->first == 0) shared->second();
        });
      }
      return;
    }
  }
  done();
}

void ImageStore::Await(const std::vector<ImageKey>& keys) {
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> finished = done->get_future();
  NotifyWhenDone(keys, [done] { done->set_value(); });
  finished.wait();
}

void ImageStore::Cancel(const std::vector<ImageKey>& keys) {
  Waiters waiters;
  {
    const MutexLock lock(mutex_);
    for (const ImageKey& key : keys) {
      const std::string name = table_.NameFor(key);
      const auto found = entries_.find(name);
      if (found == entries_.end()) continue;
      Entry& entry = *found->second;
      if (entry.running || entry.record.has_finished() || entry.retrying()) continue;
      ++entry.round;
      std::ranges::move(entry.waiters, std::back_inserter(waiters));
      table_.Erase(name);
      entries_.erase(found);
      ++generation_;
    }
    if (std::exchange(signalled_generation_, generation_) == generation_) return;
    PublishTable();
    changed_.Send();
  }
  for (const std::function<void()>& waiter : waiters) waiter();
}

void ImageStore::SetConfig(config::ConfigPtr config) {
  const MutexLock lock(mutex_);
  config_ = std::move(config);
  pool_.SetConfig(config_);
  table_.refresh_interval = config_->lookups.refresh_interval;
  table_.tags_trusted_for = config_->lookups.tags_trusted_for;
  PublishTable();
  // The change may be what a failing look-up needs, or a shorter interval.
  for (auto& [name, entry] : entries_) {
    entry->next_refresh =
        entry->failures == 0
            ? std::min(entry->next_refresh, entry->record.finished + table_.refresh_interval)
            : absl::InfinitePast();
  }
}

void ImageStore::SetManner(Manner manner) {
  const MutexLock lock(mutex_);
  patient_ = manner.patient;
  recall_ = std::move(manner.recall);
  table_.anonymous_first = manner.anonymous_first;
  PublishTable();
}

void ImageStore::Evict(absl::Time now) {
  const std::vector<std::string> names = ChooseEvictions(entries_, table_.refresh_interval, now);
  if (names.empty()) return;
  for (const std::string& name : names) {
    table_.Erase(name);
    entries_.erase(name);
    evicted_.Increment();
  }
  PublishTable();
}

absl::Duration ImageStore::Maintain() {
  const absl::Time now = SteadyNow();
  absl::Time next = now + absl::Milliseconds(250);
  Waiters waiters;
  {
    const MutexLock lock(mutex_);
    for (const auto& [name, entry] : entries_) {
      const bool tag_is_late = now >= entry->tag_check_ends && !entry->record.state.pending;
      const bool out_of_patience = now >= entry->failing_since + config_->lookups.patience;
      if (tag_is_late) CountTagCheck("late");
      if (tag_is_late || out_of_patience) {
        ++generation_;
        for (std::function<void()>& waiter : EndWaits(*entry)) waiters.push_back(std::move(waiter));
      }
      if (entry->tag_check_ends > now) next = std::min(next, entry->tag_check_ends);
      if (entry->under_way() || now < entry->next_refresh) continue;
      if (entry->retrying()) {
        Schedule(entry, LookUpPool::Kind::kAwaited, entry->awaited_by);
      } else if (entry->record.InUse(table_.refresh_interval, now)) {
        Schedule(entry, LookUpPool::Kind::kRefresh, "");
      }
    }
    // An image that is in use fails again well within this time.
    outages_.ForgetUnseenSince(now - 2 * table_.refresh_interval -
                               oci::Deadline::kPatiencesInAll * config_->registries.timeout);
    Evict(now);
    entry_count_.Set(static_cast<double>(entries_.size()));
  }
  for (const std::function<void()>& waiter : waiters) waiter();
  tables_.Reclaim();
  if (now >= next_prune_) {
    pruned_.Increment(static_cast<double>(disk_.Prune()));
    next_prune_ = now + absl::Minutes(10);
  }
  return next - SteadyNow();
}

}  // namespace nodefit::images
