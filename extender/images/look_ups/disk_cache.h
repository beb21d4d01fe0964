#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "extender/registry/oci/image.h"

namespace nodefit::images {

// One file's contents; docs/reference/formats.md describes the format.
std::string EncodeCacheEntry(const std::string& key, const oci::Image& image);
absl::StatusOr<oci::Image> DecodeCacheEntry(const std::string& key, absl::string_view bytes);

// Keeps last good results across restarts, one file for each key. Trouble is logged and
// otherwise ignored. Thread-safe.
class DiskCache {
 public:
  static constexpr size_t kMaxFiles = 20'000;
  static constexpr size_t kMaxBytes = size_t{256} << 20;

  // With an empty `folder` it keeps nothing.
  explicit DiskCache(std::string folder) : folder_(std::move(folder)) {}

  // Creates the folder, and fails unless it can be written.
  absl::Status Prepare() const;

  std::optional<oci::Image> Load(const std::string& key) const;
  void Save(const std::string& key, const oci::Image& image) const;
  // Removes the entries saved longest ago until the limits hold, and returns how many.
  size_t Prune() const;

 private:
  std::string PathOf(const std::string& key) const;

  std::string folder_;
};

}  // namespace nodefit::images
