#include "extender/io/system/prune.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <tuple>
#include <vector>

namespace nodefit {

size_t PruneFolder(const std::string& folder, absl::FunctionRef<bool(absl::string_view)> is_ours,
                   size_t max_files, size_t max_bytes) {
  namespace fs = std::filesystem;
  std::vector<std::tuple<fs::file_time_type, size_t, fs::path>> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!is_ours(entry->path().filename().string())) continue;
    std::error_code gone;
    const size_t size = entry->file_size(gone);
    if (!gone) files.emplace_back(entry->last_write_time(gone), size, entry->path());
  }
  std::sort(files.rbegin(), files.rend());
  size_t count = 0;
  size_t removed = 0;
  size_t bytes = 0;
  for (const auto& [time, size, path] : files) {
    bytes += size;
    if ((++count > max_files || bytes > max_bytes) && fs::remove(path, error)) ++removed;
  }
  return removed;
}

}  // namespace nodefit
