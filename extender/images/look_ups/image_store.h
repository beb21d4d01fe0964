#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "extender/config/config.h"
#include "extender/images/look_ups/compiler.h"
#include "extender/images/look_ups/disk_cache.h"
#include "extender/images/look_ups/entry.h"
#include "extender/images/look_ups/look_up_pool.h"
#include "extender/images/look_ups/outages.h"
#include "extender/images/look_ups/state_table.h"
#include "extender/io/metrics/registry.h"
#include "extender/io/system/loop.h"
#include "extender/io/system/published.h"
#include "extender/registry/oci/registry_client.h"
#include "matcher/base/mutex.h"

namespace nodefit::images {

// How long to rest after that many failed look-ups in a row, of which `failure` was the last.
absl::Duration RetryDelay(const absl::Status& failure, int failures,
                          absl::Duration refresh_interval);

// How often to ask for the images of a Pod that waits, so that they stay in use.
inline absl::Duration KeepInUseEvery(const config::Config& config) {
  return std::min(config.lookups.refresh_interval, absl::Seconds(10));
}

// Caches look-ups, has them run, and refreshes the images in use. Thread-safe.
//
// Every change is published as a new StateTable, so a Reader answers without a lock unless a
// look-up must start or is running. The lock is never held across I/O, and is taken before those of
// the pool and of the published table.
class ImageStore {
 public:
  // See Requester: how long a Pod waits for its tag at most.
  static constexpr absl::Duration kLongestTagCheck = absl::Seconds(1);

  // Blocks, and must end by itself.
  using LookUp = std::function<absl::StatusOr<oci::Image>(
      const config::Config& config, const ImageKey& key, oci::LookUpOptions options)>;

  // Gives the last good result for an ImageKey::ToString() that is kept elsewhere. It may block.
  using Recollection = std::function<std::optional<oci::Image>(const std::string& key)>;

  // A command leaves all off: it has a person to tell of a failure, and no strangers to answer.
  struct Manner {
    // Whether a key stays pending, for lookups.patience, while a failure that may pass keeps some
    // of its needs from being known. An anonymous key never does.
    bool patient = false;
    bool anonymous_first = false;  // See StateTable.
    Recollection recall;  // Asked if a registry is in trouble and there is no earlier result.
  };

  // One thread's access. It must not outlive the store.
  class Reader : public ImageSource {
   public:
    explicit Reader(ImageStore& store) : store_(store), tables_(store.tables_) {}

    ImageState Get(const ImageKey& key, const Requester& requester) override;
    // The result of the last look-up, however old, if there has been one. It starts none.
    std::optional<ImageState> LastResult(const ImageKey& key);
    // An idle Reader keeps an old table alive, so it should call this now and then.
    void Tick() { tables_.Get(); }

   private:
    ImageStore& store_;
    Published<StateTable>::Reader tables_;
  };

  ImageStore(config::ConfigPtr config, LookUp look_up, DiskCache disk, metrics::Registry& registry);
  ~ImageStore();

  // Calls `done`, at once or on another thread, when none of `keys` is pending for anyone.
  void NotifyWhenDone(const std::vector<ImageKey>& keys, std::function<void()> done);
  // The same, blocking.
  void Await(const std::vector<ImageKey>& keys);
  // Whether a scheduling call, which holds up all other Pods, may wait for `keys`. That is so once
  // for each look-up, and not for a tag that is being checked unless `also_for_tags`.
  bool ClaimWait(const std::vector<ImageKey>& keys, bool also_for_tags = false);

  // Forgets those of `keys` whose first look-up has not begun. Whoever still wants one is told of a
  // change, and asks again.
  void Cancel(const std::vector<ImageKey>& keys);

  // Cancels the look-ups and waits for them. Afterwards no callback is made on another thread.
  void Stop();

  void SetConfig(config::ConfigPtr config);
  void SetManner(Manner manner);

  // Rises whenever a Reader may give a new result.
  uint64_t generation() const { return generation_; }
  Signal& changed() { return changed_; }

 private:
  ImageState GetAndSchedule(const ImageKey& key, const Requester& requester)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  ImageState StateOf(const EntryPtr& entry, const Requester& requester)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Schedule(const EntryPtr& entry, LookUpPool::Kind kind, absl::string_view ns)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<Entry*> AwaitedAmong(const std::vector<ImageKey>& keys) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Publish(const Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void PublishTable() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Waiters EndWaits(Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // The stages of one look-up, on a thread of the pool. They are in look_up_stages.cc.
  LookUpPool::Strain Run(Entry& entry, uint64_t round, LookUpPool::Kind kind);
  Attempt Begin(Entry& entry, LookUpPool::Kind kind) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Recall(const Entry& entry, bool also_anonymous, Attempt& attempt);
  void WaitForMovedTag(Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Waiters Finish(Entry& entry, const Attempt& attempt) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Record(Entry& entry, const Attempt& attempt) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Report(const Entry& entry, const Attempt& attempt);
  void CountTagCheck(const char* result);
  void RegisterResults();

  absl::Duration Maintain();
  void Evict(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const LookUp look_up_;
  const DiskCache disk_;
  Compiler compiler_;
  metrics::Registry& registry_;
  metrics::Counter& hits_;
  metrics::Counter& misses_;
  metrics::Counter& not_queued_;
  metrics::Counter& evicted_;
  metrics::Counter& pruned_;
  metrics::Gauge& entry_count_;
  metrics::Histogram& duration_;
  std::atomic<uint64_t> generation_ = 0;
  Signal changed_;
  Published<StateTable> tables_;

  Mutex mutex_;
  config::ConfigPtr config_ ABSL_GUARDED_BY(mutex_);
  bool patient_ ABSL_GUARDED_BY(mutex_) = false;
  Recollection recall_ ABSL_GUARDED_BY(mutex_);
  uint64_t signalled_generation_ ABSL_GUARDED_BY(mutex_) = 0;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
  Outages outages_ ABSL_GUARDED_BY(mutex_);
  StateTable table_ ABSL_GUARDED_BY(mutex_);  // Equal to the latest one published.

  absl::Time next_prune_;  // Only the maintenance thread uses it.
  Loop maintenance_;
  LookUpPool pool_;  // Last, so that its jobs end before all that they use.
};

}  // namespace nodefit::images
