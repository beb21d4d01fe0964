#pragma once

// Patterns of image names, such as "docker.io/library/mongo:8*", in which `*` stands for any text.

#include <array>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "matcher/needs/reference.h"

namespace nodefit::matcher {

// A pattern matches an image if MatchesWildcard() holds for one of these.
using Spellings = std::array<std::string, 4>;
Spellings SpellingsOf(const Reference& image);

// InvalidArgument, with advice, for a pattern that can match no image.
absl::Status CheckImagePattern(absl::string_view pattern);

// Whether the pattern is like "nginx:*", whose author has probably left the host out. That is no
// error, because it does match a registry such as nginx:5000.
bool SeemsToLackHost(absl::string_view pattern);

inline constexpr const char* kLacksHostAdvice =
    "an image pattern starts with no host; write it as in docker.io/library/nginx:*";

}  // namespace nodefit::matcher
