#include "extender/images/entry_point/loader_config.h"

#include <algorithm>
#include <cstddef>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "extender/images/entry_point/invocation.h"
#include "extender/registry/layers/limits.h"
#include "matcher/base/text.h"

namespace nodefit::entry_point {
namespace {

constexpr size_t kMaxConfiguredFolders = 256;
constexpr uint64_t kLongestConfig = uint64_t{64} << 10;
constexpr int kMaxIncludeSteps = 4096;
constexpr int kMaxIncludeDepth = 8;

const char* MachineName(const std::string& architecture) {
  return architecture == "amd64" ? "x86_64" : "aarch64";
}

std::optional<std::string> ReadText(const layers::FileTree& tree, const std::string& path,
                                    uint64_t limit = kLongestConfig) {
  const absl::StatusOr<layers::FoundFile> found = tree.Find(path);
  if (!found.ok() || !found->file->contents.kept() || found->file->contents.size > limit) {
    return std::nullopt;
  }
  const absl::StatusOr<layers::Mapping> mapping = layers::Mapping::Of(found->file->contents);
  if (!mapping.ok()) return std::nullopt;
  return std::string(mapping->bytes());
}

// `steps` bounds files that include one another.
void ReadLdSoConf(const layers::FileTree& tree, const std::string& path, int depth, int& steps,
                  std::vector<std::string>& folders) {
  const std::string text = ReadText(tree, path).value_or("");
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (absl::StartsWith(line, "/") && folders.size() < kMaxConfiguredFolders) {
      folders.emplace_back(line);
    }
    if (!absl::ConsumePrefix(&line, "include") || depth == kMaxIncludeDepth) continue;
    for (std::string pattern : SplitList(line, ' ')) {
      if (++steps > kMaxIncludeSteps) return;
      if (pattern[0] != '/') pattern = absl::StrCat(FolderName(path), "/", pattern);
      const absl::StatusOr<layers::FoundFile> folder = tree.Find(FolderName(pattern));
      if (!folder.ok()) continue;
      for (const auto& [name, file] : folder->file->children) {
        if (++steps > kMaxIncludeSteps) return;
        if (!MatchesWildcard(BaseName(pattern), name)) continue;
        ReadLdSoConf(tree, absl::StrCat(folder->path, "/", name), depth + 1, steps, folders);
      }
    }
  }
}

}  // namespace

SystemFolders SystemFolders::OfGlibc(const layers::FileTree& tree,
                                     const std::string& architecture) {
  SystemFolders folders;
  const std::string multiarch = absl::StrCat("/lib/", MachineName(architecture), "-linux-gnu");
  folders.built_in_ = {multiarch, "/usr" + multiarch, "/lib64", "/usr/lib64", "/lib", "/usr/lib"};
  int steps = 0;
  ReadLdSoConf(tree, "/etc/ld.so.conf", 0, steps, folders.configured_);
  // Each of the cache's formats holds its paths as C strings.
  const std::string cache = ReadText(tree, "/etc/ld.so.cache", layers::kMaxTextBytes).value_or("");
  for (const absl::string_view text : absl::StrSplit(cache, '\0')) {
    if (absl::StartsWith(text, "/")) folders.cached_paths_.emplace(text);
  }
  return folders;
}

SystemFolders SystemFolders::OfMusl(const layers::FileTree& tree, const std::string& architecture) {
  const std::string text =
      ReadText(tree, absl::StrCat("/etc/ld-musl-", MachineName(architecture), ".path"))
          .value_or("/lib:/usr/local/lib:/usr/lib");
  SystemFolders folders;
  folders.configured_ = absl::StrSplit(text, absl::ByAnyChar(":\n"), absl::SkipEmpty());
  folders.configured_.resize(std::min(folders.configured_.size(), kMaxConfiguredFolders));
  return folders;
}

// glibc's loader knows of ld.so.conf only through the cache that ldconfig makes of it. So a copy
// that the cache does not list must not hide one in the built-in folders.
std::vector<std::string> SystemFolders::For(const std::string& library) const {
  std::vector<std::string> folders = configured_;
  const auto unlisted =
      std::stable_partition(folders.begin(), folders.end(), [&](const std::string& folder) {
        return cached_paths_.contains(absl::StrCat(absl::StripSuffix(folder, "/"), "/", library));
      });
  folders.insert(unlisted, built_in_.begin(), built_in_.end());
  return folders;
}

std::vector<std::string> PreloadsOf(const layers::FileTree& tree, const Invocation& invocation,
                                    bool musl) {
  std::string names = invocation.Variable("LD_PRELOAD").value_or("").substr(0, kLongestConfig);
  // Open() fails if a volume covers the file.
  if (const auto file = invocation.Open(tree, "/etc/ld.so.preload"); file.ok() && !musl) {
    const std::string text = ReadText(tree, file->path).value_or("");
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      absl::StrAppend(&names, " ", line.substr(0, line.find('#')));
    }
  }
  return absl::StrSplit(names, absl::ByAnyChar(": \t"), absl::SkipEmpty());
}

}  // namespace nodefit::entry_point
