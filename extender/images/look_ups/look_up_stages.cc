// The part of ImageStore that runs one look-up, and decides what follows from it.

#include <algorithm>
#include <utility>

#include "extender/images/look_ups/image_store.h"
#include "extender/io/system/log.h"
#include "extender/io/system/pacing.h"
#include "extender/registry/oci/trouble.h"

namespace nodefit::images {
namespace {

constexpr metrics::Family kLookups = {"nodefit_lookups_total", "Registry look-ups, by result."};
constexpr metrics::Family kTagChecks = {"nodefit_tag_checks_total",
                                        "Tags resolved again for a new Pod, by what that Pod got."};

// While a Pod waits, an outage should cost it little more than its own length.
constexpr absl::Duration kRestWhileAwaited = absl::Seconds(1);

// While a host is merely in trouble, a whole earlier result serves as well as any credential would.
bool IsInconclusive(const Attempt& attempt) {
  return attempt.known.has_gap ||
         (!attempt.trouble.ok() && oci::TroubleOf(attempt.trouble) != oci::Trouble::kHost);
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

void ImageStore::RegisterResults() {
  for (const char* result : {"spec", "no_spec"}) registry_.counter(kLookups, {{"result", result}});
  for (const char* result : kFailureKinds) registry_.counter(kLookups, {{"result", result}});
  for (const char* result : {"unchanged", "moved", "failed", "late"}) {
    registry_.counter(kTagChecks, {{"result", result}});
  }
}

void ImageStore::CountTagCheck(const char* result) {
  registry_.counter(kTagChecks, {{"result", result}}).Increment();
}

LookUpPool::Strain ImageStore::Run(Entry& entry, uint64_t round, LookUpPool::Kind kind) {
  using enum LookUpPool::Strain;
  std::atomic<bool> strained = false;
  Attempt attempt;
  config::ConfigPtr config;
  std::shared_ptr<oci::ContentCache> content;
  oci::LookUpOptions options{.cancelled = &maintenance_.stopping(),
                             .anonymous = entry.key.anonymous,
                             .strained = &strained};
  bool anonymous_first = false;
  Recollection recall;
  {
    const MutexLock lock(mutex_);
    if (entry.round != round) return kUnknown;
    attempt = Begin(entry, kind);
    config = config_;
    content = entry.content;
    options.urgent = entry.retrying();
    anonymous_first = table_.anonymous_first;
    if (!entry.key.anonymous) recall = recall_;
  }
  Recall(entry, anonymous_first, attempt);

  options.configs_for = attempt.configs_for;
  options.earlier = {attempt.known.image.get(), content.get(), attempt.tag_only, [&] {
                       attempt.tag_only = false;
                       attempt.tag_moved = true;
                       const MutexLock lock(mutex_);
                       entry.tag_moved = true;
                       if (entry.checking_tag()) WaitForMovedTag(entry);
                     }};
  const absl::Time start = SteadyNow();
  absl::StatusOr<oci::Image> image = look_up_(*config, entry.key, std::move(options));
  if (maintenance_.stopping()) return kUnknown;
  if (!attempt.tag_only) duration_.Observe(SteadyNow() - start);
  if (recall && attempt.known.image == nullptr &&
      oci::TroubleOf(image.status()) != oci::Trouble::kNone) {
    if (std::optional<oci::Image> kept = recall(entry.name);
        kept && attempt.Adopt(*std::move(kept), compiler_).ok()) {
      attempt.known.has_gap = false;
    }
  }
  const bool found = image.ok();
  attempt.Conclude(std::move(image), compiler_);

  Waiters waiters;
  {
    const MutexLock lock(mutex_);
    // What is kept of a broken artifact would hide that it has been deleted.
    if (found) entry.content = nullptr;
    if (found) entry.succeeded = SteadyNow();
    waiters = Finish(entry, attempt);
  }
  for (const std::function<void()>& waiter : waiters) waiter();
  if (attempt.worth_saving) {
    disk_.Save(entry.key.anonymous ? entry.key.reference.ToString() : entry.name,
               *attempt.known.image);
  }
  if (strained) return kSome;
  return attempt.trouble.ok() ? kNone : kUnknown;
}

Attempt ImageStore::Begin(Entry& entry, LookUpPool::Kind kind) {
  ++entry.round;
  entry.queued_for.clear();
  entry.running = true;
  if (entry.content == nullptr) entry.content = std::make_shared<oci::ContentCache>();
  const ImageRecord& record = entry.record;
  Attempt attempt{.known = entry.known,
                  .first = !record.has_finished(),
                  .tag_only = kind == LookUpPool::Kind::kTagCheck && !record.state.pending &&
                              entry.failures == 0,
                  .configs_for = entry.configs_for,
                  .configs_tried = record.configs_tried};
  // A key that takes over from the anonymous one goes on from that one's last good result.
  const auto shared = entries_.find(entry.key.WithoutCredentials().ToString());
  if (shared != entries_.end() && shared->second->succeeded > entry.succeeded) {
    attempt.known = shared->second->known;
    attempt.tag_only = false;
  }
  return attempt;
}

// Anonymous results are saved under the image's bare name, where they serve every key. But a file
// of that name may also come from the Docker config, so an anonymous key never reads one.
void ImageStore::Recall(const Entry& entry, bool also_anonymous, Attempt& attempt) {
  if (!attempt.first || attempt.known.image != nullptr || entry.key.anonymous) return;
  std::optional<oci::Image> saved = disk_.Load(entry.name);
  if (!saved && also_anonymous) saved = disk_.Load(entry.key.reference.ToString());
  if (saved) attempt.Adopt(*std::move(saved), compiler_).IgnoreError();
}

// The old result is now known to be another image's, so it stands only if reading the new one
// fails.
void ImageStore::WaitForMovedTag(Entry& entry) {
  CountTagCheck("moved");
  entry.tag_check_ends = absl::InfiniteFuture();
  entry.record.state.pending = true;
  Publish(entry);
}

// Call the result without the lock.
Waiters ImageStore::Finish(Entry& entry, const Attempt& attempt) {
  ImageState& state = entry.record.state;
  const absl::Time now = SteadyNow();
  const bool changed = entry.known.image != attempt.known.image;
  if (entry.checking_tag()) {
    const char* unless_failed = changed ? "moved" : "unchanged";
    CountTagCheck(attempt.failure.ok() ? unless_failed : "failed");
  }
  const absl::Time failing_since = outages_.Note(entry.key, attempt.trouble, now);
  // Once Pods have been let past a gap, it holds none back again.
  const bool waits = patient_ && !entry.key.anonymous && attempt.known.has_gap &&
                     (state.pending || !entry.known.has_gap) &&
                     now < failing_since + config_->lookups.patience;
  if (state.pending != waits || entry.checking_tag() || changed || state.failure != attempt.failure)
    ++generation_;
  entry.running = entry.tag_moved = false;
  if (!attempt.tag_only || !attempt.failure.ok() || changed) Record(entry, attempt);

  if (waits) {
    state.pending = entry.wait_claimed = true;  // No scheduling call waits for a retry.
    entry.failing_since = failing_since;
    entry.tag_check_ends = absl::InfiniteFuture();
    entry.next_refresh = now + Jittered(kRestWhileAwaited);
    entry.failures = 1;  // Back-off begins when the wait ends.
    Publish(entry);
    return {};
  }
  Waiters waiters = EndWaits(entry);
  for (const auto& [name, follower] : std::exchange(entry.followers, {})) {
    if (!state.inconclusive) break;
    GetAndSchedule(follower.first, {.ns = follower.second, .configs_for = entry.configs_for});
  }
  return waiters;
}

void ImageStore::Record(Entry& entry, const Attempt& attempt) {
  ImageState& state = entry.record.state;
  state.inconclusive = entry.key.anonymous && IsInconclusive(attempt);
  // It is no fault that an image is private. If a Pod needs it, its own key's look-up is reported.
  if (!state.inconclusive) Report(entry, attempt);
  entry.known = attempt.known;
  state.needs = attempt.known.needs;
  state.failure = attempt.failure;
  entry.record.finished = SteadyNow();
  entry.record.configs_tried = attempt.configs_for;
  const bool failed = !attempt.failure.ok() || attempt.known.has_gap;
  entry.failures = failed ? std::min(entry.failures + 1, 100) : 0;
  const bool is_private = entry.key.anonymous && absl::IsUnauthenticated(attempt.trouble);
  // A refresh starts early, so that it has ended when the interval has.
  const absl::Duration interval = table_.refresh_interval;
  entry.next_refresh =
      entry.record.finished + (failed && !is_private
                                   ? RetryDelay(attempt.failure, entry.failures, interval)
                                   : interval * 0.6 + Jittered(interval * 0.2));
}

void ImageStore::Report(const Entry& entry, const Attempt& attempt) {
  const bool failed = !attempt.failure.ok();
  const char* result = FailureKind(attempt.failure);
  if (!failed) result = attempt.known.needs->HasSpec() ? "spec" : "no_spec";
  registry_.counter(kLookups, {{"result", result}}).Increment();
  if (failed && entry.record.state.failure.code() != attempt.failure.code()) {
    Log(LogLevel::kWarning, "cannot look up an image",
        {{"image", entry.key.reference.ToString()},
         {"cause", result},
         {"error", attempt.failure.message()}});
  }
}

}  // namespace nodefit::images
