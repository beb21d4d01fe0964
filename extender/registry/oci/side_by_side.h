#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace nodefit::oci {

// Calls `task` with each number below `count`, up to eight at a time, and waits for them. After an
// error no further call begins, and the error of the lowest number is returned.
//
// The process has a bounded number of threads for this. When they are all busy, the tasks run one
// after another on the caller's thread.
absl::Status RunSideBySide(size_t count, absl::FunctionRef<absl::Status(size_t)> task);

}  // namespace nodefit::oci
