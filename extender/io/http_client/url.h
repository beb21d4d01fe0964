#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace nodefit::net {

// An HTTP or HTTPS address, read by the parser that will also connect to it.
struct Url {
  // `text` may be relative to `base`. A user name or password is refused. Errors do not quote the
  // text, which may hold a signature.
  static absl::StatusOr<Url> Parse(const std::string& text, const std::string& base = "");

  // "host" or, if the port is not the scheme's own, "host:port".
  std::string Authority() const;

  std::string scheme;
  std::string host;  // In lower case; IPv6 in brackets.
  std::string port;
  std::string target;  // Path and query.
  std::string text;
};

// `host` as it is written in a URL.
std::string BracketIfIpv6(const std::string& host);

// Makes `text` one path segment or query value.
std::string Escape(absl::string_view text);

// The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose, or empty. As in Go, loopback
// addresses get none.
std::string ProxyFromEnvironment(const Url& url);

// Whether `no_proxy`, a list of domains, addresses and CIDR ranges, covers `url`.
bool BypassesProxy(const Url& url, absl::string_view no_proxy);

}  // namespace nodefit::net
