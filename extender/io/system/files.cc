#include "extender/io/system/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"

namespace nodefit {
namespace {

absl::Status FileError(absl::string_view path, int error) {
  return {error == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
          absl::StrCat(path, ": ", std::generic_category().message(error))};
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit) {
  const int file = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return FileError(path, errno);
  const absl::Cleanup closer = [file] { close(file); };
  std::string contents;
  std::array<char, 65536> block;
  while (true) {
    const ssize_t count = read(file, block.data(), block.size());
    if (count == 0) return contents;
    if (count < 0 && errno != EINTR) return FileError(path, errno);
    if (count > 0) contents.append(block.data(), count);
    if (contents.size() > limit) {
      return absl::ResourceExhaustedError(
          absl::StrCat(path, ": the file is larger than the limit of ", limit >> 20, " MiB"));
    }
  }
}

absl::StatusOr<std::string> ReadFileIfNamed(const std::string& path) {
  if (path.empty()) return std::string();
  NODEFIT_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  if (absl::StripAsciiWhitespace(bytes).empty()) return EmptyFileError(path);
  return bytes;
}

absl::StatusOr<doc::Value> ReadDocument(const std::string& path) {
  NODEFIT_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  return doc::ParseDocument(std::move(bytes), path);
}

absl::StatusOr<std::vector<doc::Value>> ReadObjects(const std::string& path) {
  NODEFIT_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  return doc::ParseObjects(std::move(bytes), path);
}

absl::StatusOr<std::vector<std::string>> FilesAt(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::is_directory(path, error)) return std::vector{path};
  std::vector<std::string> paths;
  std::set<fs::path> entered = {fs::canonical(path, error)};
  constexpr auto kFollow = fs::directory_options::follow_directory_symlink;
  for (fs::recursive_directory_iterator entry(path, kFollow, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string extension = absl::AsciiStrToLower(entry->path().extension().string());
    if (absl::StartsWith(entry->path().filename().string(), ".")) {
      entry.disable_recursion_pending();  // A mounted ConfigMap has its files twice.
    } else if (std::error_code ignored; entry->is_directory(ignored)) {
      // Links may lead to one folder twice, or in a circle.
      if (!entered.insert(fs::canonical(entry->path(), ignored)).second)
        entry.disable_recursion_pending();
    } else if (extension == ".yaml" || extension == ".yml" || extension == ".json" ||
               extension == ".jsonl") {
      paths.push_back(entry->path());
    }
  }
  if (error) return absl::UnavailableError(absl::StrCat(path, ": ", error.message()));
  if (paths.empty()) return absl::NotFoundError(path + ": the folder has no YAML or JSON file");
  std::sort(paths.begin(), paths.end());
  return paths;
}

absl::StatusOr<std::vector<doc::Value>> ReadObjectsAt(const std::string& path,
                                                      const std::string& file) {
  NODEFIT_ASSIGN_OR_RETURN(std::string bytes, ReadFile(file));
  NODEFIT_ASSIGN_OR_RETURN(std::vector<doc::Value> objects, doc::ParseObjects(bytes, file));
  if (!objects.empty() || file != path) return objects;
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<doc::Value> empty_lists,
                           doc::ParseDocuments(std::move(bytes), file));
  if (empty_lists.empty()) return EmptyFileError(file);
  return objects;
}

absl::Status EmptyFileError(absl::string_view file) {
  return absl::NotFoundError(absl::StrCat(file, ": the file is empty"));
}

absl::Status ForEachObject(
    const std::vector<std::string>& paths,
    absl::FunctionRef<absl::Status(const doc::Value& object, const std::string& file)> visit) {
  for (const std::string& path : paths) {
    NODEFIT_ASSIGN_OR_RETURN(const std::vector<std::string> files, FilesAt(path));
    for (const std::string& file : files) {
      NODEFIT_ASSIGN_OR_RETURN(const std::vector<doc::Value> objects, ReadObjectsAt(path, file));
      for (const doc::Value& object : objects) NODEFIT_RETURN_IF_ERROR(visit(object, file));
    }
  }
  return absl::OkStatus();
}

absl::Status WriteFileAtomically(const std::string& path, absl::string_view contents) {
  std::string temporary = path + ".tmp-XXXXXX";
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  if (file < 0) return FileError(path, errno);
  const absl::Cleanup closer = [&] {
    close(file);
    unlink(temporary.c_str());
  };
  while (!contents.empty()) {
    const ssize_t count = write(file, contents.data(), contents.size());
    if (count < 0 && errno != EINTR) return FileError(path, errno);
    if (count > 0) contents.remove_prefix(count);
  }
  if (fsync(file) != 0 || std::rename(temporary.c_str(), path.c_str()) != 0) {
    return FileError(path, errno);
  }
  return absl::OkStatus();
}

std::string RelativeTo(const std::string& file, const std::string& path) {
  if (path.empty()) return path;
  return std::filesystem::path(file).parent_path() / path;
}

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace nodefit
