#pragma once

// Cut the API server's replies into objects as the bytes arrive, so that a page of 500
// NodeFeatures is never in memory at once. Pieces may end anywhere. Thread-compatible.

#include <cstddef>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/json_scan.h"
#include "matcher/doc/value.h"

namespace nodefit::kube {

inline constexpr size_t kMaxObjectBytes = size_t{64} << 20;

using ObjectSink = std::function<absl::Status(absl::string_view json)>;

// For a list: passes on each object in the arrays of the top-level object.
class ListSplitter {
 public:
  explicit ListSplitter(ObjectSink sink) : sink_(std::move(sink)) {}

  absl::Status Feed(absl::string_view piece);
  // The list's `metadata`. Fails unless the list was whole.
  absl::StatusOr<doc::Value> Finish() const;

 private:
  void FeedEnvelope(absl::string_view& piece);
  absl::Status FeedItem(absl::string_view& piece);

  ObjectSink sink_;
  std::string envelope_;  // The list with a 0 in place of each item.
  std::string open_;      // Its open brackets.
  bool in_string_ = false;
  bool escaped_ = false;
  bool in_item_ = false;
  std::string item_;  // The start of an item that spans pieces.
  doc::BracketScanner scanner_;
};

// For a watch: passes on each whole line that is not blank.
class LineSplitter {
 public:
  explicit LineSplitter(ObjectSink sink) : sink_(std::move(sink)) {}

  absl::Status Feed(absl::string_view piece);

 private:
  ObjectSink sink_;
  std::string line_;
};

}  // namespace nodefit::kube
