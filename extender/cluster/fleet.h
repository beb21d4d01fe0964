#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "extender/cluster/objects.h"
#include "extender/config/config.h"
#include "matcher/index/index_builder.h"
#include "matcher/needs/platform.h"

namespace nodefit::cluster {

// Joins each Node with its NodeFeatures and the config into a node of the index.
// Thread-compatible: there is one writer.
class Fleet {
 public:
  // Restarting an nfd-worker deletes its NodeFeature and makes it again. So that the node is not
  // rejected in between, a deleted object still describes the same Node for this long.
  static constexpr absl::Duration kKeepDeletedFeaturesFor = absl::Minutes(1);

  // REQUIRES: all objects are read with `pool`.
  Fleet(const matcher::FeaturePool& pool, config::ConfigPtr config)
      : pool_(pool), config_(std::move(config)) {}

  void Put(NodeObject node);
  void Put(FeatureObject object);
  void Remove(const NodeObject& node);
  // Takes effect after kKeepDeletedFeaturesFor, unless the object is put again by then.
  void Remove(const FeatureObject& object);
  // Also removes every object of that kind that is not among them.
  void ReplaceAll(std::vector<NodeObject> nodes);
  void ReplaceAll(std::vector<FeatureObject> objects);

  void SetConfig(config::ConfigPtr config);
  void SetIsolatedPools(std::set<std::string> pools);
  // From now on, a heartbeat before `cutoff` is stale. Until the first call no node is stale, not
  // even one without a heartbeat.
  void SetStaleBefore(absl::Time cutoff);
  // Sets the clock by which deleted objects are dropped. REQUIRES: it never goes back.
  void AdvanceTo(absl::Time now);

  // Whether any Node has an entry in status.declaredFeatures.
  bool some_node_declares() const { return declaring_nodes_ != 0; }
  bool has_node_features() const { return !objects_.empty(); }
  // Those that some Node has.
  matcher::PlatformSet Platforms() const;
  std::shared_ptr<const matcher::Snapshot> Publish();

 private:
  struct StoredFeatures {
    bool deleted() const { return drop_at != absl::InfiniteFuture(); }
    // False if it is known to be about an earlier Node of the same name.
    bool Describes(const NodeObject& node) const;

    FeatureObject object;
    // The UID of the Node that had the name when the object was put, or of the first after that.
    std::string node_uid;
    absl::Time drop_at = absl::InfiniteFuture();
  };

  // A NodeFeature's namespace and name.
  using ObjectName = std::pair<absl::string_view, absl::string_view>;
  struct Deletion {
    absl::Time drop_at;
    std::string ns;
    std::string name;
  };

  void EraseNode(const std::string& name);
  // Null if there is none.
  StoredFeatures* FindFeatures(ObjectName name);
  std::vector<StoredFeatures*> FeaturesOf(absl::string_view node) const;
  void MarkDeleted(StoredFeatures& stored);
  void DropFeatures(const StoredFeatures& stored);
  // Has the next Publish() compose every node again.
  void TouchAll();
  matcher::Node Compose(const NodeObject& node) const;
  // Adds the node's NodeFeatures to `parts`, if they can be trusted to describe it. Returns whether
  // NFD's own is among them: a vendor's alone does not show that any other feature is absent.
  // If they describe another kernel than the node runs, it adds kKernelMismatchFeature instead.
  bool AddPublished(const NodeObject& node, std::vector<matcher::FeaturePtr>& parts) const;

  matcher::FeaturePool pool_;
  config::ConfigPtr config_;
  std::set<std::string> isolated_pools_;
  absl::Time stale_before_ = absl::InfinitePast();
  // The keys of these three point into their values.
  absl::flat_hash_map<absl::string_view, std::unique_ptr<const NodeObject>> nodes_;
  absl::flat_hash_map<ObjectName, std::unique_ptr<StoredFeatures>> objects_;
  absl::btree_multimap<absl::string_view, StoredFeatures*> objects_of_node_;
  size_t declaring_nodes_ = 0;
  std::map<matcher::Platform, size_t> nodes_of_platform_;  // No count is 0.
  absl::Time now_ = absl::UnixEpoch();
  std::deque<Deletion> deletions_;            // Earliest first.
  absl::flat_hash_set<std::string> touched_;  // The nodes that changed since the last Publish().
  matcher::IndexBuilder index_;
};

}  // namespace nodefit::cluster
