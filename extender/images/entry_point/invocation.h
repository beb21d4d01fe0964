#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/registry/layers/file_tree.h"
#include "matcher/doc/value.h"
#include "matcher/profile/command.h"

namespace nodefit::entry_point {

using profile::Word;

// A command, with all that decides which files it leads to.
struct Invocation {
  // The variable's value, or `fallback` if it is not set.
  Word Variable(const std::string& name, absl::string_view fallback = "") const;
  bool HasVariable(const std::string& name) const;
  // `path` as seen from the working folder.
  Word Absolute(const Word& path) const;
  // The regular file at `path`. See FileTree::Find() for the errors; an unknown path is Unknown.
  absl::StatusOr<layers::FoundFile> Open(const layers::FileTree& tree, const Word& path) const;

  std::vector<Word> argv;
  std::map<std::string, Word> environment;
  bool has_hidden_variables = false;  // An `envFrom` may set more.
  Word working_folder = "/";
  std::set<std::string> mounts;  // Where volumes cover the image's files.
  // If it is not null, it gets the name of each variable that this or a copy is asked for.
  std::set<std::string>* asked_for = nullptr;
};

// What a container runs. `image_config` is the image's config blob, and `container` is an entry of
// a Pod's `containers`, or null for the image's own command.
Invocation InvocationOf(const doc::Value& image_config, const doc::Value& container);

// Equal for equal invocations, and for no others.
std::string Fingerprint(const Invocation& invocation);

// What follows the last '/' of a path, and what comes before it.
absl::string_view BaseName(absl::string_view path);
std::string FolderName(absl::string_view path);

}  // namespace nodefit::entry_point
