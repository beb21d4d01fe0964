#pragma once

// A Value as a short string of bytes, for use within one process. Unlike JSON, it keeps the text
// of YAML scalars such as `yes` and 0644.

#include <string>

#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"

namespace nodefit::doc {

std::string PackValue(const Value& value, bool with_places);

// REQUIRES: `packed` is what PackValue() returned.
Value UnpackValue(absl::string_view packed);

}  // namespace nodefit::doc
