#pragma once

// What steering keeps in the cluster, so that every replica and every later leader knows it.

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "absl/time/time.h"
#include "extender/cluster/autoscalers.h"
#include "matcher/index/snapshot.h"
#include "matcher/needs/need.h"
#include "matcher/needs/platform.h"

namespace nodefit::steering {

// The 20 hex digits that stand for a need in labels. The same in every replica and release.
// REQUIRES: it is not presumed.
std::string HashOf(const matcher::Need& need);
// What a need of the namespace `ns` is saved under. For most that is their hash. But a presumed
// need lapses by a change of its labels, which must not let in the Pods of another namespace, or
// later ones. So it has a key for each namespace, under which one label follows another.
std::string KeyOf(const matcher::Need& need, const std::string& ns);

// A need goes through these in order. One that is retiring goes back to labelling if it is wanted
// again.
enum class Phase : uint8_t {
  kLabelling,  // Some node may still lack its label, so no Pod may name it yet.
  kReady,
  kRetiring,  // No new Pod gets it, so that a last search for Pods that name it can be trusted.
  kDropping,  // Its labels are being removed.
};
inline constexpr auto kPhaseNames = std::to_array({"labelling", "ready", "retiring", "dropping"});
inline const char* NameOf(Phase phase) { return kPhaseNames[static_cast<size_t>(phase)]; }

// A need that nodes are labelled for. It is saved whole, because its image's tag may move and its
// ImageRequirement may change while Pods still name the label.
struct SavedNeed {
  // Sets `key` and `hash` from the need, the namespace and the serial.
  void Name();

  std::string hash;
  // Its origin is not saved. Its image is that of the first Pod that had it.
  matcher::Need need;
  std::string ns;  // That Pod's, against whose share it counts.
  Phase phase = Phase::kLabelling;
  std::set<int> scores;  // Those that some node has had.
  absl::Time last_used;
  std::string resource_version;
  std::string key;
  // Whether every node that fails it has an unfit label. Otherwise only those of forecast pools do.
  bool is_open = false;
  std::set<int> generations;  // Those above zero that some node's unfit label has.
  // These are only for a presumed need.
  std::string serial;   // Random, so that no label is ever used again.
  bool lapsed = false;  // Every node gets its label, and no new Pod does. It is never undone.
};

// Which nodes of a forecast pool, or of one of Karpenter's, are expected to be alike.
struct NodeKind {
  auto operator<=>(const NodeKind& other) const = default;
  bool is_karpenters() const { return pool_label == cluster::kKarpenterPoolLabel; }

  std::string pool_label;
  std::string pool;
  std::string instance_type;  // Only in a pool of Karpenter's, which mixes types.
};

// The newest node of one kind. It stands for the nodes that an autoscaler will add.
struct Sample {
  matcher::Outcome Evaluate(const matcher::Check& check) const;
  matcher::Platform platform() const;

  NodeKind kind;
  matcher::Node node;
  std::string node_uid;
  std::string node_created;
  std::string resource_version;
};

// All that is saved, as of one moment. Thread-compatible; published as const.
class State {
 public:
  struct Forecast {
    std::shared_ptr<const Sample> sample;
    std::set<std::string> meets;  // The hashes of the needs that the sample fits.
  };

  // Null if there is none.
  const SavedNeed* Find(const std::string& hash) const;
  // The one that new Pods get for that KeyOf(), once it is ready. Null if there is none.
  const SavedNeed* Current(const std::string& key) const;
  const std::map<std::string, SavedNeed>& needs() const { return needs_; }
  const std::map<NodeKind, Forecast>& forecasts() const { return forecasts_; }

  void Put(SavedNeed saved);
  void Put(Sample sample);
  void RemoveNeed(const std::string& hash);
  void RemoveSample(const NodeKind& kind) { forecasts_.erase(kind); }

  bool listed = false;  // Until then it is empty.
  // The names of ConfigMaps that are damaged or of an unknown version.
  std::set<std::string> unreadable;
  // The resource versions of the damaged ones, by name. Only those may be written over.
  std::map<std::string, std::string> damaged;

 private:
  std::map<std::string, SavedNeed> needs_;
  std::map<NodeKind, Forecast> forecasts_;
};

using StatePtr = std::shared_ptr<const State>;

}  // namespace nodefit::steering
