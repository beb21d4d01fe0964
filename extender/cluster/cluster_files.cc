#include "extender/cluster/cluster_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "extender/cluster/object_collector.h"
#include "extender/io/system/files.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/object_stream.h"

namespace nodefit::cluster {
namespace {

constexpr size_t kReadBytes = size_t{128} << 10;
constexpr size_t kMegabyte = 1'000'000;
constexpr size_t kBytesBetweenReports = 4 * kMegabyte;

absl::Status SystemError(int error) {
  return {error == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
          std::generic_category().message(error)};
}

absl::Status ReadClusterFile(const std::string& path, ObjectReader& reader, ClusterFiles& files,
                             const ReadProgress& progress) {
  const int file = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return doc::WithContext(path, SystemError(errno));
  const absl::Cleanup closer = [file] { close(file); };
  struct stat facts {};
  const bool has_size = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode);

  std::string block(kReadBytes, '\0');
  size_t done = 0;
  size_t reported = 0;
  const auto read_block = [&]() -> absl::StatusOr<absl::string_view> {
    if (progress && done >= reported + kBytesBetweenReports) {
      reported = done;
      progress(
          absl::StrCat("Reading ", path == "-" ? "standard input" : path, ": ", done / kMegabyte,
                       has_size ? absl::StrCat(" of ", facts.st_size / kMegabyte) : "", " MB"));
    }
    const ssize_t count = TEMP_FAILURE_RETRY(read(file, block.data(), block.size()));
    if (count < 0) return SystemError(errno);
    done += count;
    return absl::string_view(block.data(), count);
  };
  return ReadClusterStream(read_block, path, reader, files);
}

}  // namespace

absl::Status ReadClusterStream(doc::ByteReader read, const std::string& source,
                               ObjectReader& reader, ClusterFiles& files) {
  ObjectCollector collector(source, reader, files);
  NODEFIT_RETURN_IF_ERROR(doc::StreamObjects(std::move(read), source, collector));
  return collector.has_document() ? collector.status() : EmptyFileError(source);
}

absl::Status ReadClusterPath(const std::string& path, ObjectReader& reader, ClusterFiles& files,
                             const ReadProgress& progress) {
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<std::string> paths, FilesAt(path));
  for (const std::string& file : paths) {
    NODEFIT_RETURN_IF_ERROR(ReadClusterFile(file, reader, files, progress));
  }
  return absl::OkStatus();
}

}  // namespace nodefit::cluster
