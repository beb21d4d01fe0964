#pragma once

#include <set>
#include <string>
#include <vector>

#include "extender/images/entry_point/invocation.h"
#include "extender/registry/layers/file_tree.h"

namespace nodefit::entry_point {

// Where an image's loader looks for a library after the folders that the program and the
// environment name. `architecture` is "amd64" or "arm64".
class SystemFolders {
 public:
  // Those of /etc/ld.so.conf and the files that it includes, and the built-in ones.
  static SystemFolders OfGlibc(const layers::FileTree& tree, const std::string& architecture);
  // Those of /etc/ld-musl-ARCH.path, or else the built-in ones.
  static SystemFolders OfMusl(const layers::FileTree& tree, const std::string& architecture);

  // In the order in which they are searched for `library`.
  std::vector<std::string> For(const std::string& library) const;

 private:
  std::vector<std::string> built_in_;
  std::vector<std::string> configured_;
  std::set<std::string> cached_paths_;  // The libraries that /etc/ld.so.cache lists.
};

// The names and paths that the loader loads before a program's own libraries: those of LD_PRELOAD
// and then, unless the loader is musl's, those of /etc/ld.so.preload.
std::vector<std::string> PreloadsOf(const layers::FileTree& tree, const Invocation& invocation,
                                    bool musl);

}  // namespace nodefit::entry_point
