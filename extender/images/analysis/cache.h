#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "extender/images/entry_point/invocation.h"
#include "matcher/base/mutex.h"
#include "matcher/profile/evidence.h"

namespace nodefit::analysis {

// A digest of all that findings depend on. It does not reveal the command or its environment.
std::string CacheKey(const std::string& manifest_digest, const entry_point::Invocation& invocation,
                     bool emulated);

// One file's contents; docs/reference/formats.md describes the format.
std::string EncodeFindings(const std::string& key, const profile::Findings& findings);
std::optional<profile::Findings> DecodeFindings(const std::string& key, absl::string_view bytes);

// Keeps findings in memory and, one file for each key, in a folder. A file that is damaged or of
// another version counts as absent. Thread-safe.
class Cache {
 public:
  // With an empty `folder`, nothing outlasts the process. Past `max_bytes` the oldest findings go,
  // from memory at once and from the folder before it holds a sixteenth more.
  explicit Cache(std::string folder, size_t max_bytes = size_t{64} << 20)
      : folder_(std::move(folder)), max_bytes_(max_bytes), unpruned_bytes_(max_bytes) {}

  std::optional<profile::Findings> Load(const std::string& key) const;
  void Save(const std::string& key, const profile::Findings& findings);
  // The first failure to write to the folder.
  absl::Status write_error() const;

 private:
  std::string PathOf(const std::string& key) const { return folder_ + "/" + key + ".json"; }

  const std::string folder_;
  const size_t max_bytes_;
  mutable Mutex mutex_;
  std::map<std::string, profile::Findings> saved_ ABSL_GUARDED_BY(mutex_);
  // The keys of `saved_` with their sizes, the oldest first.
  std::deque<std::pair<std::string, size_t>> order_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t unpruned_bytes_ ABSL_GUARDED_BY(mutex_);
  absl::Status write_error_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::analysis
