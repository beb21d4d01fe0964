#include "extender/io/http_client/url.h"

#include <curl/curl.h>

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "extender/io/http_client/address.h"
#include "extender/io/system/files.h"
#include "matcher/base/text.h"

namespace nodefit::net {
namespace {

std::string UrlPart(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, flags) != CURLUE_OK) return "";
  const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
  return text;
}

std::string EitherCase(const char* upper) {
  const std::string value = Environment(upper);
  return value.empty() ? Environment(absl::AsciiStrToLower(upper).c_str()) : value;
}

}  // namespace

absl::StatusOr<Url> Url::Parse(const std::string& text, const std::string& base) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (!base.empty()) curl_url_set(parsed.get(), CURLUPART_URL, base.c_str(), 0);
  const CURLUcode code = curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), 0);
  if (code != CURLUE_OK) {
    return absl::InvalidArgumentError(absl::StrCat("invalid URL: ", curl_url_strerror(code)));
  }
  const std::string query = UrlPart(parsed.get(), CURLUPART_QUERY);
  Url url{UrlPart(parsed.get(), CURLUPART_SCHEME),
          absl::AsciiStrToLower(UrlPart(parsed.get(), CURLUPART_HOST)),
          UrlPart(parsed.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT),
          absl::StrCat(UrlPart(parsed.get(), CURLUPART_PATH), query.empty() ? "" : "?", query),
          UrlPart(parsed.get(), CURLUPART_URL)};
  if (url.scheme != "http" && url.scheme != "https") {
    return absl::InvalidArgumentError("invalid URL: it is neither HTTP nor HTTPS");
  }
  if (!UrlPart(parsed.get(), CURLUPART_USER).empty() ||
      !UrlPart(parsed.get(), CURLUPART_PASSWORD).empty()) {
    return absl::InvalidArgumentError("invalid URL: it holds a user name");
  }
  return url;
}

std::string Url::Authority() const {
  return port == (scheme == "https" ? "443" : "80") ? host : absl::StrCat(host, ":", port);
}

std::string BracketIfIpv6(const std::string& host) {
  const bool bare_ipv6 = absl::StrContains(host, ':') && !absl::StartsWith(host, "[");
  return bare_ipv6 ? absl::StrCat("[", host, "]") : host;
}

std::string Escape(absl::string_view text) {
  std::string escaped;
  for (const char byte : text) {
    if (absl::ascii_isalnum(byte) || absl::StrContains("-._~", byte)) {
      escaped += byte;
    } else {
      absl::StrAppendFormat(&escaped, "%%%02X", static_cast<uint8_t>(byte));
    }
  }
  return escaped;
}

bool BypassesProxy(const Url& url, absl::string_view no_proxy) {
  if (NamesLoopback(url.host)) return true;
  const std::optional<Address> address = Address::Parse(url.host);
  for (const std::string& entry : SplitList(absl::AsciiStrToLower(no_proxy))) {
    if (entry == "*") return true;
    const std::pair<std::string, std::string> range = absl::StrSplit(entry, '/');
    if (const std::optional<Address> network = Address::Parse(range.first)) {
      int bits = network->is_v4() ? 32 : 128;
      if (!range.second.empty() && !absl::SimpleAtoi(range.second, &bits)) continue;
      if (address && address->InRange(*network, bits)) return true;
      continue;
    }
    absl::string_view domain = absl::StripPrefix(entry, "*");
    absl::ConsumeSuffix(&domain, ":" + url.port);
    if (url.host == domain) return true;
    if (absl::EndsWith(url.host, absl::StrCat(".", absl::StripPrefix(domain, ".")))) return true;
  }
  return false;
}

std::string ProxyFromEnvironment(const Url& url) {
  if (BypassesProxy(url, EitherCase("NO_PROXY"))) return "";
  return EitherCase(url.scheme == "https" ? "HTTPS_PROXY" : "HTTP_PROXY");
}

}  // namespace nodefit::net
