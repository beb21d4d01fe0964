#pragma once

#include "absl/status/statusor.h"
#include "matcher/doc/value.h"
#include "matcher/needs/check.h"

namespace nodefit::matcher {

// The check of which `value` is the Check::ToValue(). InvalidArgument for any other value.
absl::StatusOr<CheckPtr> ReadCheck(const doc::Value& value);

}  // namespace nodefit::matcher
