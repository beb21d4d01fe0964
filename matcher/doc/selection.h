#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::doc {

// The parts of a document that a reader wants, named by paths such as "metadata.name".
//
// In "spec.containers|initContainers[].image", `a|b` takes either key. A path goes on through each
// item of a list, with or without the `[]`. Thread-compatible.
class Selection {
 public:
  Selection() = default;
  Selection(std::initializer_list<absl::string_view> paths);

  // With `words`, the value at `path` is wanted only if one of them occurs somewhere in it.
  void Add(absl::string_view path, const std::vector<std::string>& words = {});

  // What is wanted of the member `key`; null for nothing.
  const Selection* Find(absl::string_view key) const;
  // Whether a path ends here, so that all below is wanted.
  bool whole() const { return whole_; }
  bool has_words() const { return !words_.empty(); }
  // False only if none of the words occurs in the value whose JSON this is.
  bool MayOccurIn(absl::string_view json) const;

 private:
  std::string key_;
  bool whole_ = false;
  std::vector<std::string> words_;
  std::vector<Selection> members_;
};

}  // namespace nodefit::doc
