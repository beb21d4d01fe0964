#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace nodefit {

// In lower-case hexadecimal.
std::string Sha256(absl::string_view bytes);
std::string Sha512(absl::string_view bytes);

}  // namespace nodefit
