#include "extender/images/analysis/cache.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <system_error>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "extender/io/system/files.h"
#include "extender/io/system/prune.h"
#include "matcher/base/digest.h"
#include "matcher/doc/json.h"
#include "matcher/profile/evidence_json.h"
#include "matcher/profile/profile.h"

namespace nodefit::analysis {
namespace {

using profile::Findings;

constexpr int kCacheFormatVersion = 1;
constexpr size_t kMaxCacheFileBytes = size_t{4} << 20;
constexpr size_t kDiskBlockBytes = 4096;  // No file counts as less.

// The folder is the user's choice, and may hold other files.
bool IsFileOfFindings(absl::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == 64 && name.substr(64) == ".json";
}

}  // namespace

std::string CacheKey(const std::string& manifest_digest, const entry_point::Invocation& invocation,
                     bool emulated) {
  return Sha256(absl::StrCat(profile::kAnalysisRevision, " ", manifest_digest, " ",
                             entry_point::Fingerprint(invocation), emulated ? " emulated" : ""));
}

std::string EncodeFindings(const std::string& key, const Findings& findings) {
  return doc::ToPrettyJson(doc::Value::Map()
                               .Set("version", doc::Value::Integer(kCacheFormatVersion))
                               .SetText("key", key)
                               .Set("findings", FindingsAsValue(findings)));
}

std::optional<Findings> DecodeFindings(const std::string& key, absl::string_view bytes) {
  const doc::Value file = doc::ParseJson(bytes, {.max_values = 200'000}).value_or(doc::Value());
  if (file["version"].AsInteger() != kCacheFormatVersion || file["key"].text() != key) {
    return std::nullopt;
  }
  return profile::FindingsFromValue(file["findings"]);
}

std::optional<Findings> Cache::Load(const std::string& key) const {
  const MutexLock lock(mutex_);
  if (const auto found = saved_.find(key); found != saved_.end()) return found->second;
  if (folder_.empty()) return std::nullopt;
  const absl::StatusOr<std::string> bytes = ReadFile(PathOf(key), kMaxCacheFileBytes);
  return bytes.ok() ? DecodeFindings(key, *bytes) : std::nullopt;
}

void Cache::Save(const std::string& key, const Findings& findings) {
  const std::string encoded = EncodeFindings(key, findings);
  const size_t size = std::max(encoded.size(), kDiskBlockBytes);
  const MutexLock lock(mutex_);
  if (!saved_.emplace(key, findings).second) return;
  order_.emplace_back(key, size);
  for (bytes_ += size; bytes_ > max_bytes_; order_.pop_front()) {
    saved_.erase(order_.front().first);
    bytes_ -= order_.front().second;
  }
  if (folder_.empty()) return;
  std::error_code shows_in_the_write;
  std::filesystem::create_directories(folder_, shows_in_the_write);
  write_error_.Update(WriteFileAtomically(PathOf(key), encoded));
  unpruned_bytes_ += size;
  if (unpruned_bytes_ < max_bytes_ / 16) return;
  unpruned_bytes_ = 0;
  PruneFolder(folder_, IsFileOfFindings, max_bytes_ / kDiskBlockBytes, max_bytes_);
}

absl::Status Cache::write_error() const {
  const MutexLock lock(mutex_);
  return write_error_;
}

}  // namespace nodefit::analysis
