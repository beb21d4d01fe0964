#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "extender/decision/pods/pod.h"
#include "extender/repair/bound_pod.h"

namespace nodefit::repair {

// Stands for a node's name, a Pod's uid or a revision, within this process.
using Id = uint64_t;
Id IdOf(absl::string_view text);

// How one container fares. It is small, since every container of the cluster has one.
struct Sighting {
  absl::Time started() const;
  absl::Time healthy_at() const;

  Id node;
  uint32_t started_seconds;
  uint32_t healthy_seconds;
  int16_t status;  // Of its last failure.
  uint16_t restarts;
  uint16_t good_runs;  // How many of its runs there were, up to the last that was seen healthy.
  uint8_t failures;    // In a row, if the last one was at start; or 0.
  bool may_have_been_healthy;  // Any application container of its Pod, before this sighting.
};

// A Pod with a container whose last run failed in a way that a need could explain.
struct CrashedPod {
  decision::Pod pod;  // Its facts.containers follow bound.containers.
  BoundPod bound;
  bool may_have_been_healthy = true;
};
using CrashedPodPtr = std::shared_ptr<const CrashedPod>;

// The containers of all bound Pods, by what they run. Thread-compatible.
class Sightings {
 public:
  static constexpr size_t kMaxCrashedPods = 10'000;
  static constexpr size_t kMaxCrashedPodsOfNamespace = 2'000;

  // Returns false if the Pod has crashed, and there is no room to keep more than its sightings.
  // REQUIRES: `object` has the fields of BoundPod and of decision::Pod.
  bool Put(const doc::Value& object, const cluster::View& view, absl::Time now);
  void Remove(const std::string& uid);
  // EndList() removes the Pods that have not been Put() since BeginList().
  void BeginList() { ++list_; }
  void EndList();

  // Visits each container with that run, and the id of its Pod's revision.
  void ForEachOf(const lessons::Run& run,
                 absl::FunctionRef<void(Id revision, const Sighting&)> visit) const;
  // By namespace, and then by uid.
  using CrashedPods = std::map<std::string, std::map<std::string, CrashedPodPtr>>;
  const CrashedPods& crashed() const { return crashed_; }

 private:
  // The members' keys are a Pod's id plus the position of its container.
  using Groups = std::map<std::pair<lessons::Run, Id>, absl::flat_hash_map<Id, Sighting>>;
  struct PodRecord {
    absl::InlinedVector<Groups::iterator, 2> groups;  // One for each container.
    uint32_t list = 0;
  };

  bool WasSeenNeverHealthy(Id id, const BoundPod& pod, absl::Time now) const;
  const Sighting* LastOf(Id pod, size_t position) const;
  bool MakeRoom(const std::string& ns, absl::Time now);
  void Forget(Id id);
  void ForgetCrash(Id id);

  Groups groups_;
  absl::flat_hash_map<Id, PodRecord> pods_;
  CrashedPods crashed_;
  absl::flat_hash_map<Id, std::pair<std::string, std::string>> crashed_names_;
  uint32_t list_ = 0;
};

}  // namespace nodefit::repair
