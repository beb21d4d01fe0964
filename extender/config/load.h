#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "extender/config/config.h"
#include "matcher/doc/value.h"

namespace nodefit::config {

// Reads a config file and the files that it names. An empty path gives the defaults.
// Errors read "FILE:LINE:COLUMN: cause".
absl::StatusOr<ConfigPtr> Load(const std::string& path);

// The same for a file's bytes.
absl::StatusOr<ConfigPtr> Parse(std::string bytes, const std::string& path);

// The config in the `data` of the chart's ConfigMap, which is called `name` in errors. It is
// another party's, so it may name only files in that same ConfigMap, and what it says of registries
// and credentials is passed over.
absl::StatusOr<ConfigPtr> ParseServed(const doc::Value& data, const std::string& name);

// For when a config takes effect. Loading logs nothing, since a refused file is read every second.
void LogWarnings(const Config& config);

// Whether any file that `config` was read from now differs, or cannot be read.
bool FilesChanged(const Config& config);

}  // namespace nodefit::config
