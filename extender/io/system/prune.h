#pragma once

#include <cstddef>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace nodefit {

// Of the files in `folder` whose names `is_ours` accepts, removes the oldest until the rest are
// within both limits. Returns how many it removed.
size_t PruneFolder(const std::string& folder, absl::FunctionRef<bool(absl::string_view)> is_ours,
                   size_t max_files, size_t max_bytes);

}  // namespace nodefit
