#include "extender/registry/oci/settings.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"
#include "matcher/needs/reference.h"

namespace nodefit::oci {

void Settings::TrustNamedHost(absl::string_view name, bool plain_http, absl::string_view ca_pem) {
  const std::string host = matcher::CanonicalHost(name);
  const auto matches = [&](const std::string& pattern) { return MatchesWildcard(pattern, host); };
  if (!allowed_hosts.empty() && !hosts.contains(host) &&
      std::none_of(allowed_hosts.begin(), allowed_hosts.end(), matches)) {
    return;
  }
  HostSettings& registry = hosts[host];
  registry.plain_http |= plain_http;
  if (!ca_pem.empty()) absl::StrAppend(&registry.ca_pem, "\n", ca_pem);
}

}  // namespace nodefit::oci
