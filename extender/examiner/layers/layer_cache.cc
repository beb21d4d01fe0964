#include "extender/examiner/layers/layer_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/examiner/layers/stored_layer.h"
#include "extender/io/system/files.h"
#include "extender/io/system/prune.h"
#include "matcher/base/digest.h"
#include "matcher/base/status_macros.h"

namespace nodefit::examiner {
namespace {

constexpr absl::string_view kWholePrefix = "layer-";
constexpr absl::string_view kPartialPrefix = "partial-";

absl::Status CacheError(const std::string& folder, int error) {
  return absl::InternalError(absl::StrCat("the examiner's cache in ", folder, ": ",
                                          std::generic_category().message(error)));
}

LayerCache::File OpenForReading(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  futimens(descriptor, nullptr);
  return std::make_unique<layers::ScratchFile>(descriptor);
}

}  // namespace

absl::StatusOr<std::unique_ptr<LayerCache>> LayerCache::Open(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0)
    return CacheError(folder, error ? error.value() : errno);
  PruneFolder(
      folder, [](absl::string_view name) { return absl::StartsWith(name, kPartialPrefix); }, 0, 0);
  // Files are not flushed, so one from before a power cut may have holes.
  NODEFIT_ASSIGN_OR_RETURN(std::string boot, ReadFile("/proc/sys/kernel/random/boot_id"));
  return std::unique_ptr<LayerCache>(new LayerCache(folder, std::move(boot)));
}

std::string LayerCache::PathOf(const std::string& host, const std::string& digest) const {
  return absl::StrCat(folder_, "/", kWholePrefix, kStoredLayerFormat, "-",
                      Sha256(absl::StrCat(boot_, " ", host, " ", digest)));
}

LayerCache::File LayerCache::Find(const std::string& host, const std::string& digest) const {
  return OpenForReading(PathOf(host, digest));
}

absl::StatusOr<LayerCache::File> LayerCache::Get(const std::string& host, const std::string& digest,
                                                 const std::atomic<bool>& cancelled,
                                                 absl::FunctionRef<absl::Status(int)> fill) {
  const std::string path = PathOf(host, digest);
  {
    const MutexLock lock(mutex_);
    while (!filling_.insert(path).second) {
      if (cancelled) return absl::CancelledError("stopping");
      filled_.wait_for(mutex_, std::chrono::milliseconds(200));
    }
  }
  const absl::Cleanup releaser = [&] {
    const MutexLock lock(mutex_);
    filling_.erase(path);
    filled_.notify_all();
  };
  if (File known = OpenForReading(path)) return known;

  std::string partial = absl::StrCat(folder_, "/", kPartialPrefix, "XXXXXX");
  const int descriptor = mkostemp(partial.data(), O_CLOEXEC);
  if (descriptor < 0) return CacheError(folder_, errno);
  const layers::ScratchFile closer(descriptor);
  const absl::Cleanup remover = [&partial] { unlink(partial.c_str()); };
  NODEFIT_RETURN_IF_ERROR(fill(descriptor));
  File file = OpenForReading(partial);
  if (file == nullptr || rename(partial.c_str(), path.c_str()) != 0)
    return CacheError(folder_, errno);
  return file;
}

void LayerCache::Remove(const std::string& host, const std::string& digest) const {
  unlink(PathOf(host, digest).c_str());
}

void LayerCache::Prune(uint64_t max_bytes) const {
  constexpr size_t kMaxFiles = 20'000;
  PruneFolder(
      folder_, [](absl::string_view name) { return absl::StartsWith(name, kWholePrefix); },
      kMaxFiles, max_bytes);
}

uint64_t LayerCache::SpareBytes() const {
  constexpr uint64_t kPercentKeptFree = 15;  // The kubelet's default for imagefs.available.
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder_, error);
  return error
             ? 0
             : space.available - std::min(space.available, space.capacity / 100 * kPercentKeptFree);
}

}  // namespace nodefit::examiner
