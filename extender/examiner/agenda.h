#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "extender/config/config.h"
#include "extender/decision/pods/container_state.h"
#include "extender/decision/pods/pod.h"
#include "extender/examiner/job.h"
#include "extender/io/system/fair_queue.h"
#include "extender/io/system/pacing.h"

namespace nodefit::examiner {

// Knows which images the cluster's Pods run, and says which to visit next. It does no I/O, and is
// given the time by the wall clock. Thread-compatible.
//
// A subject is *due* when a Pod of it is new, crashes or becomes healthy, after a failure, and
// every few hours. It then waits in one of three queues, in each of which namespaces take turns:
//
//   Urgent: a Pod is pending on a mixed fleet, or has crashed.
//   Large: its layers take long. One of those is read at a time.
//   Background: all others. These are paced, and leave half of the workers free.
class Agenda {
 public:
  enum class Queue : uint8_t { kUrgent, kLarge, kBackground };
  static constexpr auto kQueueNames = std::to_array({"urgent", "large", "background"});
  static constexpr size_t kWorkers = 4;
  // Past this, only the commands of pending Pods are taken in, up to twice as much.
  static constexpr size_t kMaxCommandBytes = size_t{48} << 20;

  struct Circumstances {
    bool operator==(const Circumstances& other) const = default;

    config::ConfigPtr config;
    bool mixed = false;
    matcher::PlatformSet platforms;
  };

  // A change makes every subject due. Call it before all else.
  void SetCircumstances(const Circumstances& circumstances, absl::Time now);

  // `states` follow pod.facts.containers. Returns false if there was no room for all of the Pod.
  bool Put(const decision::Pod& pod, const std::vector<decision::ContainerState>& states,
           absl::Time now);
  // Pending and bound Pods come from two watches, either of which may lag behind the other.
  enum class Watch : uint8_t { kPending, kBound };
  void Remove(const std::string& uid, Watch watch);
  // EndList() removes that watch's Pods that have not been Put() since its BeginList().
  void BeginList(Watch watch) { list_began_[static_cast<size_t>(watch)] = puts_; }
  void EndList(Watch watch);

  // The job to start now. If there is none, lowers `wake_at` to when there may be.
  std::optional<Job> Take(absl::Time now, bool may_read_large, absl::Time& wake_at);
  void Finish(const SubjectName& name, JobResult result, absl::Time now);

  size_t size() const { return subjects_.size(); }
  size_t length(Queue queue) const { return lengths_[static_cast<size_t>(queue)]; }
  // Since when the urgent subject that has waited longest for a worker has; or `now`.
  absl::Time OldestUrgent(absl::Time now) const;
  // The digests that Pods' images were last found to have. Nothing until each has had a visit.
  std::optional<std::set<std::string>> DigestsInUse() const;

 private:
  struct ByValue {
    using is_transparent = void;
    using Ptr = std::shared_ptr<const profile::Command>;
    bool operator()(const Ptr& a, const Ptr& b) const { return *a < *b; }
    bool operator()(const Ptr& a, const profile::Command& b) const { return *a < b; }
    bool operator()(const profile::Command& a, const Ptr& b) const { return a < *b; }
  };
  struct PodRecord;
  struct Subject {
    std::map<std::shared_ptr<const profile::Command>, size_t, ByValue> commands;  // With counts.
    std::set<const PodRecord*> pods;
    Recollection known;
    absl::Time due = absl::InfiniteFuture();
    std::optional<Queue> queued;
    absl::Time queued_since;
    std::optional<Queue> running;
    bool is_urgent = false;
    bool is_large = false;
    bool has_new_pod = false;  // Since its tag was last resolved.
    bool was_visited = false;
    int failures = 0;
    absl::Time started;  // Its last job.
    absl::Time tag_checked = absl::InfinitePast();
    absl::Time looked_up = absl::InfinitePast();
  };
  using Subjects = std::map<SubjectName, Subject>;
  struct Container {
    Subjects::iterator subject;
    const profile::Command* command;
    decision::ContainerState state;
  };
  struct PodRecord {
    std::string node;
    std::vector<Container> containers;
    uint64_t last_put = 0;
  };

  std::optional<Container> Attach(const decision::Pod& pod, const matcher::ContainerFacts& facts,
                                  bool& is_new_command);
  void Detach(const Container& container);
  void DropIfUnused(Subjects::iterator subject);
  void MakeDue(Subjects::iterator subject, absl::Time when, absl::Time now);
  void Enqueue(Subjects::iterator subject, absl::Time now);
  std::optional<Subjects::iterator> Pop(Queue queue);
  Job Start(Subjects::iterator subject, Queue queue, absl::Time now);

  Circumstances circumstances_;
  Subjects subjects_;
  // Of subjects whose layers could not be read, and which have no Pod now. A Job's next Pod would
  // otherwise have them fetched again at once.
  std::map<SubjectName, Recollection> left_after_failure_;
  absl::flat_hash_map<std::string, std::unique_ptr<PodRecord>> pods_;  // By uid.
  uint64_t puts_ = 0;
  std::array<uint64_t, 2> list_began_ = {};
  size_t command_bytes_ = 0;
  std::set<std::pair<absl::Time, const SubjectName*>> timers_;
  // A name stays in a queue when its subject leaves it, and is passed over later.
  std::array<FairQueue<std::string, SubjectName>, kQueueNames.size()> queues_;
  std::array<size_t, kQueueNames.size()> lengths_ = {};
  std::array<size_t, kQueueNames.size()> running_ = {};
  std::map<std::string, size_t> running_in_;  // By namespace.
  TokenBucket pace_{1, 1};
};

}  // namespace nodefit::examiner
