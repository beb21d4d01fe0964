#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "extender/base/loop.h"
#include "extender/config/config.h"
#include "extender/images/compiler.h"
#include "extender/images/disk_cache.h"
#include "extender/images/image_source.h"
#include "extender/metrics/registry.h"

namespace nodefit::images {

// How long to rest after that many failed look-ups in a row, of which `failure` was the last.
absl::Duration RetryDelay(const absl::Status& failure, int failures,
                          absl::Duration refresh_interval);

// Caches look-ups, runs them on threads of its own, and refreshes the images in use. The lock is
// never held across I/O. Thread-safe.
class ImageStore : public ImageSource {
 public:
  static constexpr size_t kMaxEntries = 10'000;
  static constexpr size_t kMaxSpecBytes = size_t{32} << 20;
  static constexpr size_t kMaxSpecBytesOfImage = size_t{8} << 20;
  static constexpr size_t kMaxThreads = 64;

  // Blocks. `previous` may be null.
  using LookUp = std::function<absl::StatusOr<oci::Image>(
      const config::Config& config, const ImageKey& key, const oci::Image* previous,
      const std::atomic<bool>& cancelled)>;

  ImageStore(config::ConfigPtr config, LookUp look_up, DiskCache disk, metrics::Registry& registry);
  ~ImageStore() override;

  ImageState Get(const ImageKey& key) override;
  void NotifyWhenDone(const std::vector<ImageKey>& keys, std::function<void()> done) override;
  bool ClaimWait(const std::vector<ImageKey>& keys) override;

  // Returns when none of `keys` is pending, which the look-up deadline bounds.
  void Await(const std::vector<ImageKey>& keys);
  void SetConfig(config::ConfigPtr config);
  // Rises whenever Get() may give something new.
  uint64_t generation() const { return generation_; }

 private:
  struct Entry;
  using EntryPtr = std::shared_ptr<Entry>;
  struct Result;

  // These REQUIRE the lock.
  std::vector<Entry*> PendingAmong(const std::vector<ImageKey>& keys) const;
  void Enqueue(const EntryPtr& entry);
  EntryPtr TakeJob();
  bool InUse(const Entry& entry, absl::Time now) const;
  void Evict(absl::Time now);

  void Work();
  void Run(const EntryPtr& entry);
  void RestoreFromDisk(Entry& entry);
  void Finish(Entry& entry, const Result& result);
  void Maintain();

  const LookUp look_up_;
  const DiskCache disk_;
  Compiler compiler_;
  metrics::Registry& registry_;
  metrics::Counter& hits_;
  metrics::Counter& misses_;
  metrics::Gauge& entry_count_;
  metrics::Histogram& duration_;
  std::atomic<uint64_t> generation_ = 0;

  std::mutex mutex_;
  std::condition_variable work_;
  config::ConfigPtr config_;
  absl::flat_hash_map<std::string, EntryPtr> entries_;
  std::deque<EntryPtr> urgent_;  // Some Pod waits for these.
  std::deque<EntryPtr> refreshes_;
  std::map<std::string, int64_t> running_by_host_;
  size_t idle_threads_ = 0;
  std::vector<std::thread> threads_;
  absl::Time next_prune_;
  Loop maintenance_;
};

}  // namespace nodefit::images
