#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "extender/cluster/cluster_files.h"
#include "extender/io/system/packed_texts.h"
#include "matcher/doc/object_handler.h"

namespace nodefit::cluster {

// Adds one file's objects to ClusterFiles, by their kind. Items are added as they come, and taken
// back if their document turns out not to be a Kubernetes list. Thread-compatible.
class ObjectCollector : public doc::ObjectHandler {
 public:
  // `reader` and `files` must outlive this object.
  ObjectCollector(absl::string_view source, ObjectReader& reader, ClusterFiles& files)
      : source_(source), reader_(reader), files_(files) {}

  void BeginItems(const doc::Value& head) override;
  void OnItem(doc::StreamedObject item) override;
  void OnDocument(doc::StreamedObject document) override;

  // The fault of the first bad object, as "SOURCE:LINE:COLUMN: cause". Later objects are ignored.
  const absl::Status& status() const { return status_; }
  bool has_document() const { return has_document_; }

 private:
  // A document whose items are arriving.
  struct OpenList {
    // The sizes of `files_` before the first item.
    size_t nodes = 0;
    size_t features = 0;
    size_t pods = 0;
    size_t requirements = 0;
    size_t claims = 0;
    size_t profiles = 0;
    // The API server leaves `kind` out of the items of a NodeList. If the list's own kind has not
    // come yet, the first such item and all after it wait here, from doc::PackValue().
    std::optional<std::string> item_kind;
    PackedTexts waiting{size_t{1} << 20};
    bool is_bare = false;  // Whether the document is itself the list of items.
    doc::Place last_item;
    absl::Status status;
  };

  void TakeBackItems();
  absl::Status AddItem(doc::StreamedObject& item);
  absl::Status AddDocument(doc::StreamedObject& document);
  // Adds a sound Node, NodeFeature or Pod without building its tree. For anything else it returns
  // false, and leaves the object to AddTree(), which can say where a fault is.
  bool AddJson(absl::string_view json, absl::string_view default_kind);
  absl::Status AddTree(doc::Value object, absl::string_view default_kind);
  // In JSON, a Kubernetes list may hold others.
  absl::Status AddInnerList(const doc::StreamedObject& list, absl::string_view item_kind);
  absl::StatusOr<doc::Value> TreeOf(doc::StreamedObject& object) const;

  std::string source_;
  ObjectReader& reader_;
  ClusterFiles& files_;
  std::optional<OpenList> list_;
  bool has_document_ = false;
  absl::Status status_;
};

}  // namespace nodefit::cluster
