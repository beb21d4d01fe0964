#include "extender/images/analysis/scratch_root.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "extender/registry/layers/scratch.h"
#include "matcher/base/status_macros.h"

namespace nodefit::analysis {
namespace {

using layers::FileKind;
using layers::ScratchError;

// Every folder on the way to a new file is one that this class has made, because a FileTree has
// children only under folders, and their names hold no '/' and are not "..". So no link in an image
// can lead a write elsewhere.
class RootWriter {
 public:
  RootWriter(std::string root, const std::atomic<bool>* cancelled)
      : root_(std::move(root)), cancelled_(cancelled) {}

  absl::Status WriteFolder(const layers::File& folder, const std::string& path) {
    NODEFIT_RETURN_IF_ERROR(MakeFolder(path));
    for (const auto& [name, file] : folder.children) {
      if (IsCancelled()) return absl::CancelledError("interrupted");
      const std::string child = absl::StrCat(path, "/", name);
      if (IsLeftOut(child) || name.size() > NAME_MAX || root_.size() + child.size() >= PATH_MAX) {
        continue;
      }
      if (file->kind == FileKind::kFolder) {
        NODEFIT_RETURN_IF_ERROR(WriteFolder(*file, child));
      } else if (file->kind == FileKind::kRegular && file->contents.kept()) {
        NODEFIT_RETURN_IF_ERROR(WriteRegular(*file, root_ + child));
      } else if (file->kind == FileKind::kSymbolicLink && !file->link_target.empty() &&
                 symlink(file->link_target.c_str(), (root_ + child).c_str()) != 0) {
        return ScratchError(errno);
      }
    }
    return absl::OkStatus();
  }

  absl::Status MakeFolder(const std::string& path) const {
    const std::string whole = root_ + path;
    const bool made = mkdir(whole.c_str(), 0755) == 0 && chmod(whole.c_str(), 0755) == 0;
    return made ? absl::OkStatus() : ScratchError(errno);
  }

  absl::Status WriteRegular(const layers::File& file, const std::string& path) {
    const layers::Contents& contents = file.contents;
    // Copying for each hard link would let a small layer fill the disk.
    const auto [first, is_new] =
        written_.try_emplace({contents.file, contents.offset, contents.size}, path);
    if (!is_new && contents.size != 0) {
      return link(first->second.c_str(), path.c_str()) == 0 ? absl::OkStatus()
                                                            : ScratchError(errno);
    }
    const int out = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (out < 0) return ScratchError(errno);
    const absl::Cleanup closer = [out] { close(out); };
    if (fchmod(out, file.executable ? 0755 : 0644) != 0) return ScratchError(errno);
    constexpr uint64_t kStride = uint64_t{64} << 20;
    auto offset = static_cast<off_t>(contents.offset);
    for (uint64_t left = contents.size; left > 0 && !IsCancelled();) {
      const ssize_t count =
          sendfile(out, contents.file->descriptor(), &offset, std::min(left, kStride));
      if (count <= 0) return ScratchError(count == 0 ? EIO : errno);
      left -= count;
    }
    return absl::OkStatus();
  }

 private:
  bool IsCancelled() const { return cancelled_ != nullptr && *cancelled_; }

  // The emulator's own loader would obey an ld.so.preload.
  static bool IsLeftOut(const std::string& path) {
    return path == "/dev" || path == "/proc" || path == kEmulatorFolder ||
           path == "/etc/ld.so.preload";
  }

  const std::string root_;
  const std::atomic<bool>* const cancelled_;
  std::map<std::tuple<const layers::ScratchFile*, uint64_t, uint64_t>, std::string> written_;
};

}  // namespace

ScratchRoot::~ScratchRoot() {
  std::error_code nothing_to_be_done;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, nothing_to_be_done);
}

absl::Status ScratchRoot::Write(const layers::FileTree& tree, const std::atomic<bool>* cancelled) {
  std::string name = layers::ScratchNamePattern();
  if (mkdtemp(name.data()) == nullptr) return ScratchError(errno);
  folder_ = name;
  RootWriter writer(root(), cancelled);
  NODEFIT_RETURN_IF_ERROR(writer.WriteFolder(tree.root(), ""));
  for (const char* path : {"/dev", "/proc", kEmulatorFolder}) {
    NODEFIT_RETURN_IF_ERROR(writer.MakeFolder(path));
  }
  return writer.WriteRegular({}, empty_file());
}

}  // namespace nodefit::analysis
