#include "extender/images/look_ups/disk_cache.h"

#include <unistd.h>

#include <filesystem>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/io/system/files.h"
#include "extender/io/system/log.h"
#include "extender/io/system/prune.h"
#include "matcher/base/digest.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"
#include "matcher/doc/json_cursor.h"

namespace nodefit::images {
namespace {

namespace fs = std::filesystem;
using doc::Value;

// Format 1 lacks the members created, osVersion, variant and config.
constexpr int64_t kCacheFormat = 2;
constexpr absl::string_view kCacheFilePrefix = "image-";

Value EncodeArtifact(const oci::Artifact& artifact) {
  return Value::Map()
      .SetText("digest", artifact.digest)
      .SetText("spec", absl::Base64Escape(artifact.spec))
      .SetText("created", artifact.created);
}

oci::Artifact DecodeArtifact(const Value& value) {
  oci::Artifact artifact{.digest = value["digest"].text(), .created = value["created"].text()};
  absl::Base64Unescape(value["spec"].text(), &artifact.spec);
  return artifact;
}

Value EncodeConfig(const matcher::ImageConfigPtr& config) {
  if (config == nullptr) return {};
  Value variables = Value::Map();
  for (const auto& [name, value] : config->cuda_variables)
    variables.Add(name, Value::String(value));
  return Value::Map()
      .Set("cudaVariables", std::move(variables))
      .SetText("entrypoint", config->entrypoint)
      .SetText("command", config->command)
      .Set("ubiRelease", Value::Integer(config->ubi_release));
}

matcher::ImageConfigPtr DecodeConfig(const Value& value) {
  if (value.is_null()) return nullptr;
  auto config = std::make_shared<matcher::ImageConfig>(matcher::ImageConfig{
      .entrypoint = value["entrypoint"].text(),
      .command = value["command"].text(),
      .ubi_release = static_cast<int>(value["ubiRelease"].AsInteger().value_or(0))});
  for (const Value& each : value["cudaVariables"].members()) {
    config->cuda_variables[each.key()] = each.text();
  }
  return config;
}

// The member "entry" of a cache file, exactly as it is written there.
absl::StatusOr<absl::string_view> StoredEntryText(absl::string_view bytes) {
  absl::string_view entry;
  doc::JsonCursor cursor(bytes);
  NODEFIT_RETURN_IF_ERROR(cursor.ReadObject([&](absl::string_view key) -> absl::Status {
    if (key != "entry") return cursor.Skip();
    NODEFIT_ASSIGN_OR_RETURN(entry, cursor.ReadUnchecked());
    return absl::OkStatus();
  }));
  return entry;
}

}  // namespace

std::string EncodeCacheEntry(const std::string& key, const oci::Image& image) {
  Value manifests = Value::List();
  for (const oci::PlatformManifest& each : image.manifests) {
    manifests.Append(Value::Map()
                         .SetText("os", each.platform.os)
                         .SetText("architecture", each.platform.architecture)
                         .SetText("osVersion", each.platform.WindowsBuild())
                         .SetText("variant", each.variant)
                         .SetText("digest", each.digest)
                         .Set("artifact", EncodeArtifact(each.artifact))
                         .Set("config", EncodeConfig(each.config)));
  }
  Value entry = Value::Map()
                    .SetText("key", key)
                    .SetText("digest", image.digest)
                    .Set("artifact", EncodeArtifact(image.artifact))
                    .Set("manifests", std::move(manifests));
  const std::string checksum = Sha256(doc::ToJson(entry));
  return doc::ToJson(Value::Map()
                         .Set("version", Value::Integer(kCacheFormat))
                         .SetText("sha256", checksum)
                         .Set("entry", std::move(entry)));
}

absl::StatusOr<oci::Image> DecodeCacheEntry(const std::string& key, absl::string_view bytes) {
  NODEFIT_ASSIGN_OR_RETURN(const Value file, doc::ParseJson(bytes));
  const int64_t version = file["version"].AsInteger().value_or(0);
  if (version < 1 || version > kCacheFormat) {
    return absl::InvalidArgumentError("its format version is unknown");
  }
  const Value& entry = file["entry"];
  // Releases differ in how they escape control characters, so the checksum is held against the
  // stored text. Writing the entry afresh serves for a file that someone has indented.
  NODEFIT_ASSIGN_OR_RETURN(const absl::string_view stored, StoredEntryText(bytes));
  const std::string& checksum = file["sha256"].text();
  const bool intact = Sha256(stored) == checksum || Sha256(doc::ToJson(entry)) == checksum;
  if (!intact || entry["key"].text() != key) {
    return absl::DataLossError("its checksum or key does not match");
  }
  oci::Image image{entry["digest"].text(), DecodeArtifact(entry["artifact"])};
  image.lacks_details = version == 1;
  for (const Value& each : entry["manifests"].items()) {
    image.manifests.push_back({matcher::Platform::Of(each["os"].text(), each["architecture"].text(),
                                                     each["osVersion"].text()),
                               each["digest"].text(), DecodeArtifact(each["artifact"]),
                               each["variant"].text(), DecodeConfig(each["config"])});
  }
  return image;
}

std::string DiskCache::PathOf(const std::string& key) const {
  return absl::StrCat(folder_, "/", kCacheFilePrefix, Sha256(key), ".json");
}

absl::Status DiskCache::Prepare() const {
  if (folder_.empty()) return absl::OkStatus();
  std::error_code error;
  fs::create_directories(folder_, error);
  if (!error && access(folder_.c_str(), W_OK) != 0) error = {errno, std::generic_category()};
  if (!error) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("--cache-dir ", folder_, ": ", error.message()));
}

std::optional<oci::Image> DiskCache::Load(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string path = PathOf(key);
  const absl::StatusOr<std::string> bytes = ReadFile(path);
  absl::StatusOr<oci::Image> image = bytes.ok() ? DecodeCacheEntry(key, *bytes) : bytes.status();
  if (image.ok()) return *std::move(image);
  if (!absl::IsNotFound(image.status())) {
    Log(LogLevel::kWarning, "skipping a damaged cache file",
        {{"file", path}, {"error", image.status().message()}});
  }
  return std::nullopt;
}

void DiskCache::Save(const std::string& key, const oci::Image& image) const {
  if (folder_.empty()) return;
  const absl::Status status = WriteFileAtomically(PathOf(key), EncodeCacheEntry(key, image));
  if (!status.ok())
    Log(LogLevel::kWarning, "cannot write to the cache", {{"error", status.message()}});
}

size_t DiskCache::Prune() const {
  if (folder_.empty()) return 0;
  const auto is_entry = [](absl::string_view name) {
    return absl::StartsWith(name, kCacheFilePrefix);
  };
  return PruneFolder(folder_, is_entry, kMaxFiles, kMaxBytes);
}

}  // namespace nodefit::images
