#pragma once

// What the readers of long files hand over, one object at a time.

#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"

namespace nodefit::doc {

// A document or a list's item. Most are handed over as JSON text, so that no tree is built for
// them. The texts are valid only during the call that hands the object over.
struct StreamedObject {
  static StreamedObject Of(Value tree) {
    const Place start = tree.place();
    return {.start = start, .tree = std::move(tree)};
  }

  // The object with its places in the file. Call it only once. Errors read "LINE:COLUMN: cause".
  absl::StatusOr<Value> TakeTree();

  Place start;             // Of its text in the file.
  absl::string_view json;  // Valid JSON; or empty, and then `tree` is the object.
  absl::string_view yaml;  // The file's text, if `json` was translated from YAML.
  bool has_dash = false;   // Whether `yaml` is a list whose one item is the object.
  Value tree;
};

// A document's *items* are those of its member `items`, or its own if it is a list. Whether a
// document is a Kubernetes list is known only at its end, since kubectl prints `kind` last.
class ObjectHandler {
 public:
  virtual ~ObjectHandler() = default;

  // Items may follow. `head` is the document up to here. If a YAML document repeats the key
  // `items`, this is called again and the earlier items no longer count.
  virtual void BeginItems(const Value& head) = 0;
  virtual void OnItem(StreamedObject item) = 0;
  // The document, without the items that OnItem() has been given. It may still hold others, which
  // come after those.
  virtual void OnDocument(StreamedObject document) = 0;
};

}  // namespace nodefit::doc
