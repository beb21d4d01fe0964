#include "extender/startup/loader_config.h"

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
#include "extender/startup/invocation.h"
#include "matcher/base/text.h"

namespace nodefit::startup {
namespace {

constexpr size_t kMaxConfiguredFolders = 256;
constexpr int kMaxIncludeSteps = 4096;
constexpr int kMaxIncludeDepth = 8;

const char* MachineName(const std::string& architecture) {
  return architecture == "amd64" ? "x86_64" : "aarch64";
}

std::optional<std::string> ReadText(const layers::FileTree& tree, const std::string& path) {
  constexpr uint64_t kLongestConfig = uint64_t{64} << 10;
  const absl::StatusOr<layers::FoundFile> found = tree.Find(path);
  if (!found.ok() || !found->file->contents.kept() || found->file->contents.size > kLongestConfig) {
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

std::vector<std::string> GlibcFolders(const layers::FileTree& tree,
                                      const std::string& architecture) {
  std::vector<std::string> folders;
  int steps = 0;
  ReadLdSoConf(tree, "/etc/ld.so.conf", 0, steps, folders);
  const std::string multiarch = absl::StrCat("/lib/", MachineName(architecture), "-linux-gnu");
  // The loader knows of ld.so.conf only through the cache that ldconfig makes of it. Without a
  // cache, those folders must not hide a library in the built-in ones.
  folders.insert(tree.Find("/etc/ld.so.cache").ok() ? folders.end() : folders.begin(),
                 {multiarch, "/usr" + multiarch, "/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  return folders;
}

std::vector<std::string> MuslFolders(const layers::FileTree& tree,
                                     const std::string& architecture) {
  const std::string text =
      ReadText(tree, absl::StrCat("/etc/ld-musl-", MachineName(architecture), ".path"))
          .value_or("/lib:/usr/local/lib:/usr/lib");
  std::vector<std::string> folders =
      absl::StrSplit(text, absl::ByAnyChar(":\n"), absl::SkipEmpty());
  folders.resize(std::min(folders.size(), kMaxConfiguredFolders));
  return folders;
}

}  // namespace nodefit::startup
