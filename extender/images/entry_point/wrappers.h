#pragma once

#include "extender/images/entry_point/invocation.h"

namespace nodefit::entry_point {

// If the command is one that always runs its arguments, such as "tini -- app" or "env A=b app",
// makes `invocation` that inner command and returns true. Otherwise it changes nothing.
bool Unwrap(Invocation& invocation);

// Whether a program of that name may be one that Unwrap() looks into.
bool IsWrapper(absl::string_view name);

}  // namespace nodefit::entry_point
