#pragma once

#include <memory>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "matcher/index/snapshot.h"

namespace nodefit::matcher {

// Turns changes to nodes into snapshots, copying only the pages that they touch.
// Thread-compatible: there is one writer.
class IndexBuilder {
 public:
  // Adds or replaces a node. Putting an equal one changes nothing.
  // REQUIRES: all features come from one FeaturePool.
  void Put(Node node);
  void Remove(absl::string_view name);

  // The snapshot with all changes so far: the same object as last time if there were none.
  std::shared_ptr<const Snapshot> Publish();

 private:
  Page& EditPage(size_t number);
  NameTable& EditNames();
  void Store(Slot slot, std::shared_ptr<const Node> node);
  void InsertName(absl::string_view name, Slot slot);
  void EraseName(absl::string_view name, Slot slot);
  void ResizeNames(size_t size);

  Snapshot next_;
  std::shared_ptr<const Snapshot> published_ = std::make_shared<Snapshot>();
  // The parts of `next_` that no reader has seen yet.
  absl::flat_hash_map<size_t, Page*> edited_pages_;
  NameTable* edited_names_ = nullptr;
  std::set<Slot> free_slots_;  // The lowest is used first, so that the last pages can be dropped.
};

}  // namespace nodefit::matcher
