#pragma once

#include <atomic>
#include <string>

#include "absl/status/status.h"
#include "extender/registry/layers/file_tree.h"

namespace nodefit::analysis {

// The folder of a ScratchRoot that is left empty for the emulator's own files.
inline constexpr const char* kEmulatorFolder = "/.nodefit";

// An image's files, written out in a scratch folder for as long as this object lives.
class ScratchRoot {
 public:
  ScratchRoot() = default;
  ScratchRoot(const ScratchRoot&) = delete;
  ScratchRoot& operator=(const ScratchRoot&) = delete;
  ~ScratchRoot();

  // Writes folders, regular files and links, without owners, devices or set-user-ID bits. /dev,
  // /proc and kEmulatorFolder stay empty. May be called once.
  absl::Status Write(const layers::FileTree& tree, const std::atomic<bool>* cancelled);

  // Only its owner may enter this. It holds root() and empty_file().
  const std::string& folder() const { return folder_; }
  std::string root() const { return folder_ + "/root"; }
  std::string empty_file() const { return folder_ + "/empty"; }

 private:
  std::string folder_;
};

}  // namespace nodefit::analysis
