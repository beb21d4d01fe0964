#include "extender/images/analysis/cache.h"

#include <cstddef>
#include <filesystem>
#include <system_error>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "extender/images/analysis/evidence_json.h"
#include "extender/io/system/files.h"
#include "extender/io/system/log.h"
#include "matcher/base/digest.h"
#include "matcher/doc/json.h"

namespace nodefit::draft {
namespace {

constexpr int kCacheFormatVersion = 1;
// Raise this when the same image and command may give other findings, so that none are stale.
constexpr int kAnalysisRevision = 2;
constexpr size_t kMaxCacheFileBytes = size_t{4} << 20;

}  // namespace

std::string DefaultCacheFolder() {
  const std::string chosen = Environment("XDG_CACHE_HOME");
  if (!chosen.empty()) return chosen + "/nodefit/drafts";
  const std::string home = Environment("HOME");
  return home.empty() ? "" : home + "/.cache/nodefit/drafts";
}

std::string CacheKey(const std::string& manifest_digest, const entry_point::Invocation& invocation,
                     bool emulated) {
  return Sha256(absl::StrCat(kAnalysisRevision, " ", manifest_digest, " ",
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
  return FindingsFromValue(file["findings"]);
}

std::optional<Findings> Cache::Load(const std::string& key) const {
  if (const auto found = saved_.find(key); found != saved_.end()) return found->second;
  if (folder_.empty()) return std::nullopt;
  const absl::StatusOr<std::string> bytes = ReadFile(PathOf(key), kMaxCacheFileBytes);
  return bytes.ok() ? DecodeFindings(key, *bytes) : std::nullopt;
}

void Cache::Save(const std::string& key, const Findings& findings) {
  saved_[key] = findings;
  if (folder_.empty()) return;
  std::error_code shows_in_the_write;
  std::filesystem::create_directories(folder_, shows_in_the_write);
  const absl::Status written = WriteFileAtomically(PathOf(key), EncodeFindings(key, findings));
  if (!written.ok() && !std::exchange(warned_, true)) {
    Log(LogLevel::kWarning, "results are not kept", {{"error", written.message()}});
  }
}

}  // namespace nodefit::draft
