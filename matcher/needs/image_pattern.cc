#include "matcher/needs/image_pattern.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "matcher/base/text.h"

namespace nodefit::matcher {

Spellings SpellingsOf(const Reference& image) {
  const std::string repository = absl::StrCat(image.host, "/", image.path);
  // With an empty tag too, so that pinning a digest does not escape a pattern for "name:*".
  return {image.ToString(), absl::StrCat(repository, ":", image.tag), repository,
          image.digest.empty() ? repository : absl::StrCat(repository, "@", image.digest)};
}

absl::Status CheckImagePattern(absl::string_view pattern) {
  const std::string host(pattern.substr(0, pattern.find('/')));
  if (!absl::StrContains(host, '*') &&
      (host == pattern || Reference::Parse(host + "/a/b").value_or(Reference()).host != host)) {
    return absl::InvalidArgumentError(
        "this can match no image; start it with a host in lower case, as in "
        "docker.io/library/nginx:*");
  }
  if (absl::string_view name = pattern;
      absl::ConsumePrefix(&name, "docker.io/") &&
      name.substr(0, name.find_first_of(":@")).find_first_of("/*") == absl::string_view::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("this can match no image; write docker.io/library/", Printable(name)));
  }
  if (absl::EndsWith(pattern, "/") || absl::StrContains(pattern, "/.")) {
    return absl::InvalidArgumentError(
        "this can match no image; for all that is below a path, end it with /*");
  }
  return absl::OkStatus();
}

bool SeemsToLackHost(absl::string_view pattern) {
  return absl::StrContains(pattern, '*') && !absl::StartsWith(pattern, "*") &&
         !absl::StartsWith(pattern, "localhost") &&
         pattern.find_first_of("/.[") == absl::string_view::npos;
}

}  // namespace nodefit::matcher
