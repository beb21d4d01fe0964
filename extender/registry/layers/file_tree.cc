#include "extender/registry/layers/file_tree.h"

#include <climits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/types/span.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::layers {
namespace {

using PathParts = std::vector<absl::string_view>;

constexpr absl::string_view kWhiteoutPrefix = ".wh.";
constexpr absl::string_view kOpaqueWhiteout = ".wh..wh..opq";

// As container runtimes clean a name in an archive: ".." cannot climb above the root.
PathParts CleanParts(absl::string_view path) {
  PathParts parts;
  for (const absl::string_view part : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (part == "..") {
      if (!parts.empty()) parts.pop_back();
    } else if (part != ".") {
      parts.push_back(part);
    }
  }
  return parts;
}

bool IsWhiteout(absl::string_view name) { return absl::StartsWith(name, kWhiteoutPrefix); }

absl::Span<const absl::string_view> FolderParts(const PathParts& parts) {
  return {parts.data(), parts.size() - 1};
}

File* ChildOf(const File& folder, absl::string_view name) {
  const auto found = folder.children.find(std::string(name));
  return found != folder.children.end() ? found->second.get() : nullptr;
}

// Follows one path, name by name, as the kernel does.
class PathWalk {
 public:
  // If `made` is given, folders that are missing are made, and counted there.
  PathWalk(File& root, const std::set<std::string>& mounts, uint64_t* made = nullptr)
      : files_{&root}, mounts_(mounts), made_(made) {}

  absl::Status Follow(absl::Span<const absl::string_view> parts) {
    for (const absl::string_view name : parts) {
      NODEFIT_RETURN_IF_ERROR(Step(name));
    }
    return absl::OkStatus();
  }

  File& file() const { return *files_.back(); }
  std::string Path() const { return "/" + absl::StrJoin(names_, "/"); }

 private:
  static absl::Status TooFar(size_t limit, absl::string_view what) {
    return absl::OutOfRangeError(
        absl::StrCat("the path has more than the limit of ", limit, " ", what));
  }

  absl::Status Step(absl::string_view name) {
    if (++steps_ > kMaxPathSteps) return TooFar(kMaxPathSteps, "parts");
    if (file().kind != FileKind::kFolder) return absl::NotFoundError("no such file");
    if (name.empty() || name == "." || (name == ".." && names_.empty())) return absl::OkStatus();
    if (name == "..") {
      files_.pop_back();
      names_.pop_back();
      return absl::OkStatus();
    }
    if (names_.size() == kMaxFolderDepth) return TooFar(kMaxFolderDepth, "nested folders");
    names_.push_back(name);
    if (!mounts_.empty() && mounts_.contains(Path())) {
      return absl::UnknownError("a volume is mounted at " + Printable(Path()));
    }
    File* child = ChildOf(file(), name);
    if (child == nullptr && made_ == nullptr) return absl::NotFoundError("no such file");
    if (child == nullptr) {
      if (name.size() > NAME_MAX) return TooFar(NAME_MAX, "bytes in a folder's name");
      ++*made_;
      child = (file().children[std::string(name)] = std::make_unique<File>()).get();
    }
    if (child->kind != FileKind::kSymbolicLink) {
      files_.push_back(child);
      return absl::OkStatus();
    }
    if (++links_ > kMaxLinksFollowed) return TooFar(kMaxLinksFollowed, "links");
    names_.resize(absl::StartsWith(child->link_target, "/") ? 0 : names_.size() - 1);
    files_.resize(names_.size() + 1);
    return Follow(PathParts(absl::StrSplit(child->link_target, '/')));
  }

  std::vector<File*> files_;  // From the root to where the walk is.
  PathParts names_;           // Of those files, without the root.
  const std::set<std::string>& mounts_;
  uint64_t* const made_;
  int steps_ = 0;
  int links_ = 0;
};

// The file at `path`, even if it is a symbolic link, or null.
const File* FindUnfollowed(File& root, absl::string_view path) {
  const std::set<std::string> no_mounts;
  const PathParts parts = CleanParts(path);
  PathWalk walk(root, no_mounts);
  if (parts.empty() || !walk.Follow(FolderParts(parts)).ok()) return nullptr;
  return ChildOf(walk.file(), parts.back());
}

// Moves the files of the folder `top` into the folder `below`. Two folders of one name merge, and
// any other file hides what was there. No link is followed: a layer that replaces the link /lib by
// an opaque folder must not empty /usr/lib.
void Overlay(File& top, File& below) {
  // Whiteouts come first, because they do not touch their own layer.
  for (const auto& [name, file] : top.children) {
    if (name == kOpaqueWhiteout) {
      below.children.clear();
    } else if (IsWhiteout(name)) {
      below.children.erase(name.substr(kWhiteoutPrefix.size()));
    }
  }
  while (!top.children.empty()) {
    auto entry = top.children.extract(top.children.begin());
    if (IsWhiteout(entry.key())) continue;
    std::unique_ptr<File>& slot = below.children[std::move(entry.key())];
    if (entry.mapped()->kind != FileKind::kFolder) {
      slot = std::move(entry.mapped());
      continue;
    }
    if (slot == nullptr || slot->kind != FileKind::kFolder) slot = std::make_unique<File>();
    Overlay(*entry.mapped(), *slot);
  }
}

}  // namespace

absl::Status FileTree::Apply(Layer layer) {
  scratch_.push_back(std::move(layer.scratch));
  File top;
  for (; !layer.entries.empty(); layer.entries.pop_front()) {
    const Entry& entry = layer.entries.front();
    const PathParts parts = CleanParts(entry.path);
    if (parts.empty()) continue;
    if (const absl::Status status = Add(parts, entry, top); !status.ok()) {
      return doc::WithContext(Quoted(entry.path), status);
    }
  }
  Overlay(top, *root_);
  return absl::OkStatus();
}

absl::Status FileTree::Add(const PathParts& parts, const Entry& entry, File& top) {
  const std::set<std::string> no_mounts;
  PathWalk walk(top, no_mounts, &implied_folders_);
  const absl::Status walked = walk.Follow(FolderParts(parts));
  if (absl::IsOutOfRange(walked)) return walked;
  if (!walked.ok() || walk.file().kind != FileKind::kFolder) {
    // A builder may go on to delete what was in a folder that it has just replaced by a file.
    if (IsWhiteout(parts.back())) return absl::OkStatus();
    return absl::InvalidArgumentError("its folder is a file");
  }
  if (implied_folders_ > limits_.entries) {
    return absl::OutOfRangeError(
        absl::StrCat("the image has more than the limit of ", limits_.entries, " folders"));
  }

  File file{entry.kind, entry.executable, entry.link_target, entry.contents};
  if (entry.kind == FileKind::kHardLink && !IsWhiteout(parts.back())) {
    const File* linked = FindUnfollowed(top, entry.link_target);
    if (linked == nullptr) linked = FindUnfollowed(*root_, entry.link_target);
    if (linked == nullptr || linked->kind == FileKind::kFolder) {
      return absl::InvalidArgumentError(
          absl::StrCat("it is a hard link to ", Quoted(entry.link_target), ", which is no file"));
    }
    copied_name_bytes_ += linked->link_target.size();
    if (copied_name_bytes_ > limits_.name_bytes) {
      return absl::OutOfRangeError(absl::StrCat("the image has more than the limit of ",
                                                limits_.name_bytes >> 20, " MiB of file names"));
    }
    file = {linked->kind, linked->executable, linked->link_target, linked->contents};
  }
  std::unique_ptr<File>& slot = walk.file().children[std::string(parts.back())];
  const bool merges =
      slot != nullptr && slot->kind == FileKind::kFolder && file.kind == FileKind::kFolder;
  if (!merges) slot = std::make_unique<File>(std::move(file));
  return absl::OkStatus();
}

absl::StatusOr<FoundFile> FileTree::Find(absl::string_view path,
                                         const std::set<std::string>& mounts) const {
  PathWalk walk(*root_, mounts);
  NODEFIT_RETURN_IF_ERROR(walk.Follow(PathParts(absl::StrSplit(path, '/'))));
  return FoundFile{&walk.file(), walk.Path()};
}

}  // namespace nodefit::layers
