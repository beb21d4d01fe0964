#pragma once

// What is known of kernel modules, and of how NFD names them.

#include <string>

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// Whether the module is built apart from the kernel, and so can never be built into it.
bool IsOutOfTreeModule(absl::string_view name);

// Up to version 0.19, NFD names a built-in module after its file, which may have '-' where the
// kernel has '_'. Returns that name for the common families with such files, and otherwise `name`.
std::string FileNameOfModule(absl::string_view name);

}  // namespace nodefit::matcher
