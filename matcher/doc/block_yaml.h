#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace nodefit::doc {

// Translates YAML as kubectl prints it into JSON, many times faster than ParseYaml() reads it.
// If it returns true, `json` parses to the one document that ParseYaml() gives, but for places.
//
// It returns false for all else, valid or not: comments, anchors, tags, flow style other than {}
// and [], quotes that span lines, and scalars that JSON would spell differently, such as `yes`.
// REQUIRES: `yaml` is UTF-8.
bool BlockYamlToJson(absl::string_view yaml, std::string& json);

}  // namespace nodefit::doc
