#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace nodefit::doc {

// Turns a file's bytes into UTF-8 without a byte-order mark. Takes UTF-8, and UTF-16 with or
// without its mark. Anything else is InvalidArgument, with the line.
absl::StatusOr<std::string> DecodeText(std::string bytes);

}  // namespace nodefit::doc
