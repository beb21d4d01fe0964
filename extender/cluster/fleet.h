#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "extender/cluster/objects.h"
#include "extender/config/config.h"
#include "matcher/index/index_builder.h"

namespace nodefit::cluster {

// Joins each Node with its NodeFeatures and the config into a node of the index.
// Thread-compatible: there is one writer.
class Fleet {
 public:
  // REQUIRES: all objects are read with `pool`.
  Fleet(const matcher::FeaturePool& pool, config::ConfigPtr config)
      : pool_(pool), config_(std::move(config)) {}

  void Put(NodeObject node);
  void Put(FeatureObject object);
  void Remove(const NodeObject& node);
  void Remove(const FeatureObject& object);
  // Also removes every object of that kind that is not among them.
  void ReplaceAll(std::vector<NodeObject> nodes);
  void ReplaceAll(std::vector<FeatureObject> objects);

  void SetConfig(config::ConfigPtr config);
  void SetIsolatedPools(std::set<std::string> pools);
  // From now on, a heartbeat before `cutoff` is stale. At first none is, not even a missing one.
  void SetStaleBefore(absl::Time cutoff);

  std::shared_ptr<const matcher::Snapshot> Publish();

 private:
  void TouchAll();
  matcher::Node Compose(const NodeObject& node) const;
  // Adds the node's NodeFeatures to `parts`, if they can be trusted to describe it. Returns whether
  // NFD's own is among them: a vendor's alone does not show that any other feature is absent.
  bool AddPublished(const NodeObject& node, std::vector<matcher::FeaturePtr>& parts) const;

  matcher::FeaturePool pool_;
  config::ConfigPtr config_;
  std::set<std::string> isolated_pools_;
  absl::Time stale_before_ = absl::InfinitePast();
  absl::flat_hash_map<std::string, NodeObject> nodes_;
  absl::flat_hash_map<std::string, std::vector<FeatureObject>> objects_of_node_;
  absl::flat_hash_map<std::string, std::string> node_of_object_;
  absl::flat_hash_set<std::string> touched_;
  matcher::IndexBuilder index_;
};

}  // namespace nodefit::cluster
