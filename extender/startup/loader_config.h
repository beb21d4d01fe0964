#pragma once

#include <string>
#include <vector>

#include "extender/layers/file_tree.h"

namespace nodefit::startup {

// Where an image's loader looks for a library after the folders that the program and the
// environment name. `architecture` is "amd64" or "arm64".

// Those of /etc/ld.so.conf and the files that it includes, and the built-in ones.
std::vector<std::string> GlibcFolders(const layers::FileTree& tree,
                                      const std::string& architecture);

// Those of /etc/ld-musl-ARCH.path, or else the built-in ones.
std::vector<std::string> MuslFolders(const layers::FileTree& tree, const std::string& architecture);

}  // namespace nodefit::startup
