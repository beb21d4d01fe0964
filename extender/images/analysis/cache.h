#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "extender/images/analysis/evidence.h"
#include "extender/images/entry_point/invocation.h"

namespace nodefit::draft {

// $XDG_CACHE_HOME/nodefit/drafts, or the same under ~/.cache; empty if there is no home.
std::string DefaultCacheFolder();

// A digest of all that findings depend on. It does not reveal the command or its environment.
std::string CacheKey(const std::string& manifest_digest, const entry_point::Invocation& invocation,
                     bool emulated);

// One file's contents; docs/reference/formats.md describes the format.
std::string EncodeFindings(const std::string& key, const Findings& findings);
std::optional<Findings> DecodeFindings(const std::string& key, absl::string_view bytes);

// Keeps findings in memory and, one file for each key, in a folder. A file that is damaged or of
// another version counts as absent. Thread-compatible.
class Cache {
 public:
  // With an empty `folder`, nothing outlasts the process.
  explicit Cache(std::string folder) : folder_(std::move(folder)) {}

  std::optional<Findings> Load(const std::string& key) const;
  // Warns once if the folder cannot be written.
  void Save(const std::string& key, const Findings& findings);

 private:
  std::string PathOf(const std::string& key) const { return folder_ + "/" + key + ".json"; }

  const std::string folder_;
  std::map<std::string, Findings> saved_;
  bool warned_ = false;
};

}  // namespace nodefit::draft
