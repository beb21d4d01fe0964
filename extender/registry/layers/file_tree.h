#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/registry/layers/layer.h"
#include "extender/registry/layers/limits.h"
#include "extender/registry/layers/scratch.h"

namespace nodefit::layers {

struct File {
  FileKind kind = FileKind::kFolder;  // Never kHardLink: such an entry becomes what it links to.
  bool executable = false;
  std::string link_target;
  Contents contents;
  std::map<std::string, std::unique_ptr<File>, std::less<>> children;
};

struct FoundFile {
  const File* file;  // Never a symbolic link.
  std::string path;  // Absolute, and without links.
};

// The files that a container of an image sees: its layers, one on top of the other. Links lead
// only within the tree, as they do under chroot. Thread-compatible.
class FileTree {
 public:
  explicit FileTree(const Limits& limits = {}) : limits_(limits) {}

  // Puts a layer on top. In it, ".wh.NAME" deletes NAME from the layers below, and ".wh..wh..opq"
  // all that they have in its folder. OutOfRange past a limit.
  // As under containerd's overlay snapshotter, the layer is unpacked by itself. So its path "a/b"
  // makes "a" a folder, even where the layers below have a file or a link of that name.
  absl::Status Apply(Layer layer);

  // Follows `path` from the root. NotFound if nothing is there, OutOfRange past the limits on
  // links, and Unknown if the way leads into one of `mounts`, which are paths without links.
  absl::StatusOr<FoundFile> Find(absl::string_view path,
                                 const std::set<std::string>& mounts = {}) const;

  const File& root() const { return *root_; }

 private:
  // `top` is the root of the layer that is being unpacked. It holds whiteouts as files.
  absl::Status Add(const std::vector<absl::string_view>& parts, const Entry& entry, File& top);

  std::unique_ptr<File> root_ = std::make_unique<File>();
  std::vector<std::unique_ptr<ScratchFile>> scratch_;
  Limits limits_;
  // What a layer can make the tree hold without listing it: folders that its paths only imply, and
  // the targets of symbolic links that it makes hard links to.
  uint64_t implied_folders_ = 0;
  uint64_t copied_name_bytes_ = 0;
};

}  // namespace nodefit::layers
