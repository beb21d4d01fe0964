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
  // A map or list at `path` is wanted only as its JSON, in a string, unless Add() asks for it too.
  void AddAsJson(absl::string_view path);

  // What is wanted of the member `key`; null for nothing.
  const Selection* Find(absl::string_view key) const;
  // Whether a path ends here, so that all below is wanted.
  bool whole() const { return whole_; }
  // Whether it takes a look at the value's JSON to tell if its tree is wanted.
  bool is_conditional() const { return !words_.empty() || !wants_tree_; }
  bool wants_json() const { return wants_json_; }
  // False only if none of the words occurs in the value whose JSON this is.
  bool MayOccurIn(absl::string_view json) const;

 private:
  // Calls `mark` for each member on `path`, with whether the path ends there.
  template <typename Mark>
  void Walk(absl::string_view path, const Mark& mark);

  std::string key_;
  bool whole_ = false;
  bool wants_tree_ = false;
  bool wants_json_ = false;
  std::vector<std::string> words_;
  std::vector<Selection> members_;
};

}  // namespace nodefit::doc
