#pragma once

// Picks a Shoot or CloudProfile out of a file. People keep a Shoot together with its credentials
// binding and Secret, and kubectl prints a List, so objects of other kinds are passed over.

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"

namespace nodefit::matcher {

// Each fails, naming `source`, if the file has several objects and not exactly one of them is of
// the wanted kind. A file's only object is returned whatever its kind, for its parser to judge.
absl::StatusOr<doc::Value> FindShoot(std::string bytes, absl::string_view source);
// A NamespacedCloudProfile counts as a CloudProfile.
absl::StatusOr<doc::Value> FindCloudProfile(std::string bytes, absl::string_view source);

}  // namespace nodefit::matcher
