#include "extender/registry/oci/keyring.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"
#include "matcher/doc/reader.h"

namespace nodefit::oci {
namespace {

struct KeyParts {
  explicit KeyParts(absl::string_view key) {
    if (!absl::ConsumePrefix(&key, "https://")) absl::ConsumePrefix(&key, "http://");
    const size_t slash = std::min(key.find('/'), key.size());
    authority = matcher::CanonicalHost(key.substr(0, slash));
    key.remove_prefix(slash);
    if (absl::StartsWith(key, "/v1/") || absl::StartsWith(key, "/v2/")) key.remove_prefix(3);
    path = std::string(absl::StripPrefix(key, "/"));
  }

  std::string authority;
  std::string path;
};

// The labels of the host, and the port.
std::pair<std::vector<std::string>, std::string> SplitAuthority(const std::string& authority) {
  const size_t colon = absl::EndsWith(authority, "]") ? std::string::npos : authority.rfind(':');
  return {absl::StrSplit(authority.substr(0, colon), '.'),
          colon == std::string::npos ? "" : authority.substr(colon)};
}

}  // namespace

bool KeyMatches(absl::string_view key, const Reference& image) {
  const KeyParts parts(key);
  const auto [patterns, port] = SplitAuthority(parts.authority);
  const auto [labels, image_port] = SplitAuthority(image.host);
  return port == image_port && absl::StartsWith(image.path, parts.path) &&
         std::equal(patterns.begin(), patterns.end(), labels.begin(), labels.end(),
                    [](const std::string& pattern, const std::string& label) {
                      return pattern == label || fnmatch(pattern.c_str(), label.c_str(), 0) == 0;
                    });
}

absl::Status Keyring::Add(const doc::Value& auths, bool with_tokens) {
  absl::Status status;
  for (const doc::Value& entry : auths.members()) {
    Credential credential{doc::Field(entry, "username").text(),
                          doc::Field(entry, "password").text()};
    if (!doc::Field(entry, "auth").text().empty()) {
      std::string pair;
      if (!absl::Base64Unescape(doc::Field(entry, "auth").text(), &pair) ||
          !absl::StrContains(pair, ':')) {
        status = absl::InvalidArgumentError(
            absl::StrCat("the auth of ", Quoted(entry.key()), " is not base64 of user:password"));
        continue;
      }
      credential = {pair.substr(0, pair.find(':')), pair.substr(pair.find(':') + 1)};
    }
    if (with_tokens) {
      credential.identity_token = doc::Field(entry, "identitytoken").text();
      credential.registry_token = doc::Field(entry, "registrytoken").text();
    }
    if (credential == Credential()) continue;
    const KeyParts parts(entry.key());
    credentials_.emplace(absl::StrCat(parts.authority, parts.path.empty() ? "" : "/", parts.path),
                         std::move(credential));
  }
  return status;
}

absl::Status Keyring::AddPullSecret(const doc::Value& secret) {
  const bool wrapped = secret["type"].text() == "kubernetes.io/dockerconfigjson";
  if (!wrapped && secret["type"].text() != "kubernetes.io/dockercfg") return absl::OkStatus();
  std::string json;
  absl::Base64Unescape(secret["data"][wrapped ? ".dockerconfigjson" : ".dockercfg"].text(), &json);
  const absl::StatusOr<doc::Value> config = doc::ParseJson(json);
  // The parser's own message may quote a password.
  if (!config.ok()) return absl::InvalidArgumentError("it is not valid JSON");
  return Add(wrapped ? doc::Field(*config, "auths") : *config);
}

std::vector<Credential> Keyring::Find(const Reference& image) const {
  std::vector<Credential> found;
  for (const auto& [key, credential] : credentials_) {
    if (KeyMatches(key, image)) found.push_back(credential);
  }
  return found;
}

}  // namespace nodefit::oci
