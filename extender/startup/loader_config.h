#pragma once

#include <set>
#include <string>
#include <vector>

#include "extender/layers/file_tree.h"

namespace nodefit::startup {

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

}  // namespace nodefit::startup
