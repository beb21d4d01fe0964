#include <zlib.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "extender/cli/host/probe.h"
#include "extender/io/system/files.h"
#include "matcher/base/status_macros.h"

namespace nodefit::host {
namespace {

// /proc/cpuinfo takes about 3 KB for each CPU.
constexpr size_t kMaxHostFileBytes = size_t{32} << 20;

absl::StatusOr<std::string> Gunzip(std::string packed, const std::string& path) {
  constexpr int kGzipFormat = 16;
  z_stream stream = {};
  if (inflateInit2(&stream, MAX_WBITS + kGzipFormat) != Z_OK) {
    return absl::InternalError(path + ": zlib cannot start");
  }
  const absl::Cleanup ender = [&stream] { inflateEnd(&stream); };
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = packed.size();
  std::string text;
  std::array<char, 65536> block;
  int result = Z_OK;
  while (result == Z_OK && text.size() <= kMaxHostFileBytes) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    result = inflate(&stream, Z_NO_FLUSH);
    text.append(block.data(), block.size() - stream.avail_out);
  }
  if (result != Z_STREAM_END) return absl::DataLossError(path + ": damaged or too large");
  return text;
}

}  // namespace

Root::Root(const std::string& folder) : prefix_(absl::StripSuffix(folder, "/")) {}

std::string Root::Locate(const std::string& path) const {
  namespace fs = std::filesystem;
  if (prefix_.empty()) return path;
  constexpr int kMaxLinks = 40;
  fs::path done = "/";
  std::deque<std::string> left = absl::StrSplit(path, '/', absl::SkipEmpty());
  for (int links = 0; !left.empty();) {
    const fs::path next = (done / left.front()).lexically_normal();
    left.pop_front();
    std::error_code no_link;
    const fs::path target = fs::read_symlink(prefix_ + next.string(), no_link);
    if (no_link) {
      done = next;
      continue;
    }
    if (++links > kMaxLinks) return absl::StrCat(prefix_, "/(a loop of links)", path);
    // An absolute target's first part is "/", which takes `done` back to the root.
    left.insert(left.begin(), target.begin(), target.end());
  }
  return prefix_ + done.string();
}

absl::StatusOr<std::string> Root::Read(const std::string& path) const {
  NODEFIT_ASSIGN_OR_RETURN(std::string text, ReadFile(Locate(path), kMaxHostFileBytes));
  if (absl::EndsWith(path, ".gz")) {
    NODEFIT_ASSIGN_OR_RETURN(text, Gunzip(std::move(text), prefix_ + path));
  }
  absl::StripAsciiWhitespace(&text);
  return text;
}

absl::StatusOr<std::string> Root::ReadFirst(const std::vector<std::string>& paths) const {
  absl::Status error = absl::NotFoundError(
      absl::StrCat("found none of ", prefix_, absl::StrJoin(paths, ", " + prefix_)));
  for (const std::string& path : paths) {
    absl::StatusOr<std::string> text = Read(path);
    if (text.ok()) return text;
    if (!absl::IsNotFound(text.status())) error = text.status();
  }
  return error;
}

absl::StatusOr<std::vector<std::string>> Root::List(const std::string& path) const {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator each(Locate(path), error), end; !error && each != end;
       each.increment(error)) {
    names.push_back(each->path().filename());
  }
  if (error) return absl::UnavailableError(absl::StrCat(prefix_, path, ": ", error.message()));
  std::sort(names.begin(), names.end());
  return names;
}

bool Root::Exists(const std::string& path) const {
  std::error_code ignored;
  return std::filesystem::exists(Locate(path), ignored);
}

}  // namespace nodefit::host
