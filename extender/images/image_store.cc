#include "extender/images/image_store.h"

#include <algorithm>
#include <future>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/base/log.h"
#include "extender/base/pacing.h"
#include "extender/metrics/limits.h"
#include "matcher/base/status_macros.h"

namespace nodefit::images {
namespace {

using Kind = LookUpPool::Kind;

constexpr metrics::Family kLookups = {"nodefit_lookups_total", "Registry look-ups, by result."};
constexpr metrics::Family kCacheRequests = {"nodefit_image_cache_requests_total",
                                            "Requests for an image's needs; a miss is pending."};
constexpr metrics::Family kTagChecks = {"nodefit_tag_checks_total",
                                        "Tags resolved again for a new Pod, by what that Pod got."};

size_t SpecBytes(const oci::Image& image) {
  size_t bytes = image.artifact.spec.size();
  for (const oci::PlatformManifest& each : image.manifests) {
    bytes += each.artifact.spec.size() + (each.config != nullptr ? each.config->CudaBytes() : 0);
  }
  return bytes;
}

absl::Time LastUsed(const ImageRecord& record) { return absl::FromUnixMicros(*record.used); }

void MarkUsed(const ImageRecord& record, absl::Time now) {
  record.used->store(absl::ToUnixMicros(now), std::memory_order_relaxed);
}

// An image is in use, and so is refreshed, for five intervals after a Pod last asked for it.
bool InUse(const ImageRecord& record, absl::Duration refresh_interval, absl::Time now) {
  return now - LastUsed(record) < 5 * refresh_interval;
}

// An image that was out of use has not been refreshed, so it may have changed long ago.
bool IsOutdated(const ImageRecord& record, absl::Duration refresh_interval, absl::Time now) {
  return now - record.finished > refresh_interval &&
         (record.finished == absl::InfinitePast() || !InUse(record, refresh_interval, now));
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
                   absl::Time now) {
  const absl::Duration age = now - record.tag_checked;
  return age > ImageStore::kTagTrustedFor && key.reference.digest.empty() &&
         record.state.needs != nullptr &&
         (record.state.needs->HasSpec() || record.state.needs->HasCudaVariables()) &&
         absl::Now() - age < requester.wants_tags_as_of;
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
  bool checking_tag() const { return tag_check_ends != absl::InfiniteFuture(); }
  bool busy() const { return running || !queued_for.empty() || checking_tag(); }
  bool has_spec() const { return image_bytes != 0; }
  size_t bytes() const { return image_bytes + (content != nullptr ? content->bytes() : 0); }

  const ImageKey key;
  const std::string name;

  ImageRecord record;
  std::shared_ptr<const oci::Image> image;  // What record.state.needs was made from.
  size_t image_bytes = 0;  // Its SpecBytes(), which Evict() adds up four times a second.
  std::shared_ptr<oci::ContentCache> content;  // Kept from one failed look-up to the next.
  matcher::PlatformSet configs_for;            // What its look-ups are to ask for.
  int failures = 0;
  absl::Time next_refresh;

  // An entry may wait in the queues of several namespaces. The first job to start raises `round`,
  // which makes the others void.
  std::set<LookUpPool::Owner> queued_for;
  uint64_t round = 0;
  bool running = false;
  bool tag_moved = false;  // Whether the running look-up has found that.

  absl::Time tag_check_ends = absl::InfiniteFuture();
  bool wait_claimed = false;
  Waiters waiters;
};

// One look-up's copy of an entry, which it works on without the lock.
struct ImageStore::Attempt {
  config::ConfigPtr config;
  bool first;
  bool tag_only;  // Whether it ends as soon as the tag proves unchanged.
  matcher::PlatformSet configs_for;
  std::shared_ptr<oci::ContentCache> content;
  std::shared_ptr<const oci::Image> image;
  matcher::ImageNeedsPtr needs;
  absl::Status failure;
};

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
  for (const char* result : {"spec", "no_spec"}) registry.counter(kLookups, {{"result", result}});
  for (const char* result : kFailureKinds) registry.counter(kLookups, {{"result", result}});
  for (const char* result : {"unchanged", "moved", "failed", "late"}) {
    registry.counter(kTagChecks, {{"result", result}});
  }
  SetConfig(std::move(config));
  maintenance_.Start([this] { return Maintain(); });
}

ImageStore::~ImageStore() { Stop(); }

void ImageStore::Stop() {
  maintenance_.Stop();  // The look-ups watch its flag.
  pool_.Stop();
}

ImageState ImageStore::Reader::Get(const ImageKey& key, const Requester& requester) {
  const std::string name = key.ToString();
  const absl::Time now = SteadyNow();
  const StateTable& table = *tables_.Get();
  const ImageRecord* record = table.Find(name);
  if (record == nullptr || AwaitsLookUp(*record, requester, table.refresh_interval, now) ||
      WantsTagCheck(*record, key, requester, now)) {
    ImageState state = store_.GetAndSchedule(key, name, requester);
    (state.pending ? store_.misses_ : store_.hits_).Increment();
    return state;
  }
  MarkUsed(*record, now);
  store_.hits_.Increment();
  return record->state;
}

std::optional<ImageState> ImageStore::Reader::LastResult(const ImageKey& key) {
  const ImageRecord* record = tables_.Get()->Find(key.ToString());
  if (record == nullptr || record->finished == absl::InfinitePast()) return std::nullopt;
  return ImageState{.needs = record->state.needs, .failure = record->state.failure};
}

ImageState ImageStore::GetAndSchedule(const ImageKey& key, const std::string& name,
                                      const Requester& requester) {
  const MutexLock lock(mutex_);
  const absl::Time now = SteadyNow();
  const auto known = entries_.find(name);
  const EntryPtr entry =
      known != entries_.end() ? known->second : std::make_shared<Entry>(Entry{key, name});
  ImageRecord& record = entry->record;

  if (!requester.configs_for.empty()) entry->configs_for = requester.configs_for;

  if (AwaitsLookUp(record, requester, table_.refresh_interval, now)) {
    // Where the queue is full, the image is pending with nothing under way, until it is asked for
    // again. A wait in our own queue is never a failed look-up, which would lift its checks.
    if (!Schedule(entry, Kind::kAwaited, requester.ns)) return {.pending = true};
    MarkUsed(record, now);
    if (!std::exchange(record.state.pending, true)) {
      entries_.emplace(name, entry);
      entry->wait_claimed = false;
      Publish(*entry);
    }
    return record.state;
  }

  MarkUsed(record, now);
  ImageState state = record.state;
  if (WantsTagCheck(record, key, requester, now)) {
    if (!entry->checking_tag() && Schedule(entry, Kind::kTagCheck, requester.ns)) {
      entry->tag_check_ends = now + kLongestTagCheck;
      entry->wait_claimed = false;
    }
    if (entry->tag_moved) WaitForMovedTag(*entry);
    state.pending = entry->checking_tag() || entry->tag_moved;
  }
  return state;
}

// Returns whether a look-up is running or queued.
bool ImageStore::Schedule(const EntryPtr& entry, Kind kind, absl::string_view ns) {
  LookUpPool::Owner owner{kind, std::string(ns), entry->key.reference.host};
  if (entry->running || entry->queued_for.contains(owner)) return true;
  if (pool_.Add(owner, [this, entry, round = entry->round, kind] { Run(*entry, round, kind); })) {
    entry->queued_for.insert(std::move(owner));
  } else {
    not_queued_.Increment();
  }
  return !entry->queued_for.empty();
}

void ImageStore::Publish(const Entry& entry) {
  table_.Put(entry.name, entry.record);
  tables_.Publish(std::make_shared<const StateTable>(table_));
}

// Publishes the entry as no longer pending for anyone. Call the result without the lock.
ImageStore::Waiters ImageStore::EndWaits(Entry& entry) {
  entry.record.state.pending = false;
  entry.record.tag_checked = SteadyNow();
  entry.tag_check_ends = absl::InfiniteFuture();
  Publish(entry);
  return std::exchange(entry.waiters, {});
}

std::vector<ImageStore::Entry*> ImageStore::AwaitedAmong(const std::vector<ImageKey>& keys) const {
  std::vector<Entry*> awaited;
  for (const ImageKey& key : keys) {
    const auto found = entries_.find(key.ToString());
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
  const auto left = std::make_shared<std::atomic<size_t>>(1);
  const auto count_down = [left, done = std::move(done)] {
    if (--*left == 0) done();
  };
  {
    const MutexLock lock(mutex_);
    for (Entry* entry : AwaitedAmong(keys)) {
      ++*left;
      entry->waiters.emplace_back(count_down);
    }
  }
  count_down();
}

void ImageStore::Await(const std::vector<ImageKey>& keys) {
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> finished = done->get_future();
  NotifyWhenDone(keys, [done] { done->set_value(); });
  finished.wait();
}

void ImageStore::SetConfig(config::ConfigPtr config) {
  const MutexLock lock(mutex_);
  config_ = std::move(config);
  pool_.SetConfig(config_);
  table_.refresh_interval = config_->lookups.refresh_interval;
  tables_.Publish(std::make_shared<const StateTable>(table_));
  // The change may be what a failing look-up needs, or a shorter interval.
  for (auto& [name, entry] : entries_) {
    entry->next_refresh =
        entry->record.state.failure.ok()
            ? std::min(entry->next_refresh, entry->record.finished + table_.refresh_interval)
            : absl::InfinitePast();
  }
}

std::optional<ImageStore::Attempt> ImageStore::Begin(Entry& entry, uint64_t round, Kind kind) {
  const MutexLock lock(mutex_);
  if (entry.round != round) return std::nullopt;
  ++entry.round;
  entry.queued_for.clear();
  entry.running = true;
  if (entry.content == nullptr) entry.content = std::make_shared<oci::ContentCache>();
  const ImageState& state = entry.record.state;
  return Attempt{.config = config_,
                 .first = entry.record.finished == absl::InfinitePast(),
                 .tag_only = kind == Kind::kTagCheck && !state.pending && state.failure.ok(),
                 .configs_for = entry.configs_for,
                 .content = entry.content,
                 .image = entry.image,
                 .needs = state.needs};
}

// The old result is now known to be another image's, so it stands only if reading the new one
// fails.
void ImageStore::WaitForMovedTag(Entry& entry) {
  registry_.counter(kTagChecks, {{"result", "moved"}}).Increment();
  entry.tag_check_ends = absl::InfiniteFuture();
  entry.record.state.pending = true;
  Publish(entry);
}

void ImageStore::Run(Entry& entry, uint64_t round, Kind kind) {
  std::optional<Attempt> begun = Begin(entry, round, kind);
  if (!begun) return;
  Attempt& attempt = *begun;
  const auto adopt = [&](oci::Image image) -> absl::Status {
    if (SpecBytes(image) > kMaxSpecBytesOfImage) {
      return absl::OutOfRangeError(
          absl::StrCat("its specs exceed the limit of ", kMaxSpecBytesOfImage >> 20, " MiB"));
    }
    NODEFIT_ASSIGN_OR_RETURN(attempt.needs, compiler_.Compile(image));
    attempt.image = std::make_shared<const oci::Image>(std::move(image));
    return absl::OkStatus();
  };
  if (std::optional<oci::Image> saved = attempt.first ? disk_.Load(entry.name) : std::nullopt) {
    adopt(*std::move(saved)).IgnoreError();
  }

  oci::LookUpOptions options{.earlier = {attempt.image.get(), attempt.content.get()},
                             .cancelled = &maintenance_.stopping(),
                             .configs_for = attempt.configs_for};
  options.earlier.tag_only = attempt.tag_only;
  options.earlier.on_tag_moved = [&] {
    attempt.tag_only = false;
    const MutexLock lock(mutex_);
    entry.tag_moved = true;
    if (entry.checking_tag()) WaitForMovedTag(entry);
  };
  const absl::Time start = SteadyNow();
  absl::StatusOr<oci::Image> image = look_up_(*attempt.config, entry.key, std::move(options));
  if (maintenance_.stopping()) return;
  if (!attempt.tag_only) duration_.Observe(SteadyNow() - start);
  // What is kept of a broken artifact would hide that it has been deleted.
  if (image.ok()) attempt.content = nullptr;
  const bool changed = image.ok() && (attempt.image == nullptr || *image != *attempt.image);
  attempt.failure = changed ? adopt(*std::move(image)) : image.status();
  // Saving an unchanged image once keeps it from being pruned as old. The file has no place for a
  // spec that could not be read, which would come back as none.
  const bool save =
      attempt.failure.ok() && (changed || attempt.first) && attempt.needs->unreadable.empty();
  if (attempt.failure.ok()) attempt.failure = attempt.image->FirstProblem();

  Waiters waiters;
  {
    const MutexLock lock(mutex_);
    Record(entry, attempt);
    waiters = EndWaits(entry);
  }
  for (const std::function<void()>& waiter : waiters) waiter();
  if (save) disk_.Save(entry.name, *attempt.image);
}

void ImageStore::Record(Entry& entry, const Attempt& attempt) {
  ImageState& state = entry.record.state;
  const bool failed = !attempt.failure.ok();
  const bool moved = entry.image != attempt.image;
  if (entry.checking_tag()) {
    const char* unless_failed = moved ? "moved" : "unchanged";
    registry_.counter(kTagChecks, {{"result", failed ? "failed" : unless_failed}}).Increment();
  }
  if (state.pending || moved || state.failure != attempt.failure) ++generation_;
  entry.running = entry.tag_moved = false;
  entry.content = attempt.content;
  if (attempt.tag_only && !failed && !moved) return;

  const char* result = FailureKind(attempt.failure);
  if (!failed) result = attempt.needs->HasSpec() ? "spec" : "no_spec";
  registry_.counter(kLookups, {{"result", result}}).Increment();
  if (failed && state.failure.code() != attempt.failure.code()) {
    Log(LogLevel::kWarning, "cannot look up an image",
        {{"image", entry.key.reference.ToString()},
         {"cause", result},
         {"error", attempt.failure.message()}});
  }
  entry.image = attempt.image;
  entry.image_bytes = entry.image != nullptr ? SpecBytes(*entry.image) : 0;
  state.needs = attempt.needs;
  state.failure = attempt.failure;
  entry.record.finished = SteadyNow();
  entry.record.configs_tried = attempt.configs_for;
  entry.failures = failed ? std::min(entry.failures + 1, 100) : 0;
  // A refresh starts early, so that it has ended when the interval has.
  const absl::Duration interval = table_.refresh_interval;
  entry.next_refresh =
      entry.record.finished + (failed ? RetryDelay(attempt.failure, entry.failures, interval)
                                      : interval * 0.6 + Jittered(interval * 0.2));
}

// Dropping a spec that is in use loses its last good result, so those go last. Among them room is
// made at the cost of the largest, so that one tenant's specs do not push out everybody's.
void ImageStore::Evict(absl::Time now) {
  size_t spec_bytes = 0;
  size_t specs = 0;
  size_t results = 0;  // A long queue must not push the results out that Pods are being woken for.
  for (const auto& [name, entry] : entries_) {
    spec_bytes += entry->bytes();
    specs += entry->has_spec() ? 1 : 0;
    results += entry->record.finished != absl::InfinitePast() ? 1 : 0;
  }
  if (results <= kMaxEntries && specs <= kMaxSpecs && spec_bytes <= kMaxSpecBytes) return;
  struct Candidate {
    const Entry* entry;
    size_t bytes;
    size_t bytes_in_use;
    absl::Time used;
  };
  std::vector<Candidate> candidates;
  for (const auto& [name, entry] : entries_) {
    if (entry->busy()) continue;
    const size_t bytes = entry->bytes();
    const bool in_use = InUse(entry->record, table_.refresh_interval, now);
    candidates.push_back({entry.get(), bytes, in_use ? bytes : 0, LastUsed(entry->record)});
  }
  // Small specs cannot pass the limit on bytes by themselves, so their size does not count.
  static constexpr size_t kSmall = kMaxSpecBytes / kMaxSpecs;
  const auto rank = [](const Candidate& each) {
    return std::tuple(each.bytes_in_use != 0, kMaxSpecBytes - std::max(each.bytes_in_use, kSmall),
                      each.used);
  };
  std::sort(candidates.begin(), candidates.end(),
            [&](const Candidate& a, const Candidate& b) { return rank(a) < rank(b); });
  for (const Candidate& each : candidates) {
    // Large specs that are being refreshed may keep the total over the limit.
    const bool large = each.bytes > kSmall;
    const bool has_spec = each.entry->has_spec();
    const bool makes_room = results > kMaxEntries || (has_spec && specs > kMaxSpecs) ||
                            (large && spec_bytes > kMaxSpecBytes);
    if (!makes_room) continue;
    spec_bytes -= each.bytes;
    specs -= has_spec ? 1 : 0;
    --results;
    table_.Erase(each.entry->name);
    entries_.erase(entries_.find(each.entry->name));
    evicted_.Increment();
  }
  tables_.Publish(std::make_shared<const StateTable>(table_));
}

absl::Duration ImageStore::Maintain() {
  const absl::Time now = SteadyNow();
  absl::Time next = now + absl::Milliseconds(250);
  Waiters waiters;
  {
    const MutexLock lock(mutex_);
    for (const auto& [name, entry] : entries_) {
      if (now >= entry->tag_check_ends && !entry->record.state.pending) {
        registry_.counter(kTagChecks, {{"result", "late"}}).Increment();
        for (std::function<void()>& waiter : EndWaits(*entry)) waiters.push_back(std::move(waiter));
      }
      if (entry->tag_check_ends > now) next = std::min(next, entry->tag_check_ends);
      if (!entry->busy() && now >= entry->next_refresh &&
          InUse(entry->record, table_.refresh_interval, now)) {
        Schedule(entry, Kind::kRefresh, "");
      }
    }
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
