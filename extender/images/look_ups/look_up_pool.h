#pragma once

#include <array>
#include <compare>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "extender/config/config.h"
#include "extender/images/look_ups/host_places.h"
#include "extender/io/system/fair_queue.h"
#include "extender/io/system/thread_group.h"
#include "matcher/base/mutex.h"

namespace nodefit::images {

// Runs look-ups on threads of its own, and decides whose turn it is. Namespaces take turns, and no
// single namespace or host can occupy all that others need. Thread-safe.
class LookUpPool {
 public:
  static constexpr int64_t kMaxRunning = 64;
  // Pod authors can name any number of hosts that hang. Hosts that the config does not list never
  // get the last threads, and one namespace gets only a part of the others for them.
  static constexpr int64_t kMaxRunningForUnlistedHosts = 48;
  static constexpr int64_t kMaxRunningOfOneNamespace = 32;
  // These run beside the others, because a Pod waits only briefly for one. One namespace may have a
  // quarter of them.
  static constexpr int64_t kMaxRunningTagChecks = 16;
  static constexpr int64_t kMaxQueued = 50'000;
  static constexpr int64_t kMaxQueuedOfOneNamespace = 5000;

  // In the order in which they are served.
  enum class Kind : uint8_t { kTagCheck, kAwaited, kRefresh };

  struct Owner {
    auto operator<=>(const Owner& other) const = default;

    Kind kind;
    std::string ns;  // Empty for a refresh.
    std::string host;
  };

  explicit LookUpPool(config::ConfigPtr config) : config_(std::move(config)) {}
  ~LookUpPool() { Stop(); }

  // Drops the jobs that have not begun, and waits for the others.
  void Stop();

  // What a job has seen of its host.
  enum class Strain : uint8_t { kUnknown, kNone, kSome };

  // Returns false, and drops the job, if too many are queued.
  bool Add(const Owner& owner, std::function<Strain()> work);
  void SetConfig(config::ConfigPtr config);

 private:
  struct Job {
    Owner owner;
    std::function<Strain()> work;
  };

  // Counts by name, of which only those above zero are stored.
  class Tally {
   public:
    int64_t Of(const std::string& name) const;
    int64_t total() const { return total_; }
    void Change(const std::string& name, int64_t by);

   private:
    absl::flat_hash_map<std::string, int64_t> counts_;
    int64_t total_ = 0;
  };

  bool MayStart(const Owner& owner) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CountRunning(const Owner& owner, int64_t by) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Start(Job job) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void End(const Owner& owner, Strain strain, absl::Time began)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StartWhatMay() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Gives nothing if the calling thread is to end, as it does after a second without work.
  std::optional<Job> AwaitJob();

  Mutex mutex_;
  std::condition_variable_any changed_;
  config::ConfigPtr config_ ABSL_GUARDED_BY(mutex_);
  // By Kind. No job in them may start yet.
  std::array<FairQueue<Owner, Job>, 3> queues_ ABSL_GUARDED_BY(mutex_);
  Tally queued_by_namespace_ ABSL_GUARDED_BY(mutex_);
  // These count as running, and a thread is on its way to each.
  std::deque<Job> started_ ABSL_GUARDED_BY(mutex_);
  Tally tag_checks_by_host_ ABSL_GUARDED_BY(mutex_);
  Tally tag_checks_by_namespace_ ABSL_GUARDED_BY(mutex_);
  Tally running_by_host_ ABSL_GUARDED_BY(mutex_);
  Tally running_by_namespace_ ABSL_GUARDED_BY(mutex_);
  Tally running_by_namespace_and_host_ ABSL_GUARDED_BY(mutex_);
  HostPlaces places_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t thread_count_ ABSL_GUARDED_BY(mutex_) = 0;
  ThreadGroup threads_;
};

}  // namespace nodefit::images
