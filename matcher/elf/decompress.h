#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// The first `limit` bytes of what `data` decompresses to, or fewer if the stream ends or is cut
// short. They read at most the first MiB of `data`.
absl::StatusOr<std::string> StartOfZlib(absl::string_view data, size_t limit);
absl::StatusOr<std::string> StartOfZstd(absl::string_view data, size_t limit);

}  // namespace nodefit::matcher
