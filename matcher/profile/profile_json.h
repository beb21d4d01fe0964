#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/profile/profile.h"

// A Profile as an object of the cluster. docs/reference/formats.md describes the format.
namespace nodefit::profile {

inline constexpr const char* kProfileKind = "ImageProfile";

// The object's name: the digest, with a dash for its colon.
std::string NameOfProfile(absl::string_view digest);
std::string DigestOfProfile(absl::string_view name);

doc::Value ProfileAsObject(const Profile& profile);
// Unimplemented for a later release's format, and InvalidArgument for a damaged object.
absl::StatusOr<Profile> ProfileFromObject(const doc::Value& object);

doc::Value CommandAsValue(const ExaminedCommand& command);
// `value` may be hostile. The result's texts are safe to print, and its size is bounded.
absl::StatusOr<ExaminedCommand> CommandFromValue(const doc::Value& value);

}  // namespace nodefit::profile
