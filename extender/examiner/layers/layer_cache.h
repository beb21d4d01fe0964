#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "extender/registry/layers/scratch.h"
#include "matcher/base/mutex.h"

namespace nodefit::examiner {

// A folder of files that each stand for the content with one digest. Those used longest ago go
// first. A file appears only once it is whole. Thread-safe.
//
// A registry vouches that a manifest's layers are in its repository, but any host can name any
// digest. So what came from one host never answers for another.
class LayerCache {
 public:
  // It is open for reading, and stays readable even if it leaves the cache.
  using File = std::unique_ptr<layers::ScratchFile>;

  // Makes the folder, and removes what a killed process left unfinished.
  static absl::StatusOr<std::unique_ptr<LayerCache>> Open(const std::string& folder);

  // Null if there is none.
  File Find(const std::string& host, const std::string& digest) const;
  // If there is none, `fill` writes it. Callers who want the same file meanwhile wait for that.
  absl::StatusOr<File> Get(const std::string& host, const std::string& digest,
                           const std::atomic<bool>& cancelled,
                           absl::FunctionRef<absl::Status(int descriptor)> fill);
  void Remove(const std::string& host, const std::string& digest) const;
  void Prune(uint64_t max_bytes) const;

  // What may be written before the disk is so full that a kubelet would evict Pods.
  uint64_t SpareBytes() const;

 private:
  LayerCache(std::string folder, std::string boot)
      : folder_(std::move(folder)), boot_(std::move(boot)) {}

  std::string PathOf(const std::string& host, const std::string& digest) const;

  const std::string folder_;
  const std::string boot_;
  Mutex mutex_;
  std::condition_variable_any filled_;
  std::set<std::string> filling_ ABSL_GUARDED_BY(mutex_);  // Paths.
};

}  // namespace nodefit::examiner
