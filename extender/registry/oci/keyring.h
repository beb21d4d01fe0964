#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/needs/reference.h"

namespace nodefit::oci {

using matcher::Reference;

// Empty for anonymous access.
struct Credential {
  bool operator==(const Credential& other) const = default;

  std::string username;
  std::string password;
  std::string identity_token;  // Exchanged at the registry's token service.
  std::string registry_token;  // Sent as the bearer token.
};

// Whether a key such as "*.example.com:5000/team" covers the image, by the kubelet's rules.
bool KeyMatches(absl::string_view key, const Reference& image);

// Credentials by registry, matched to images as the kubelet does. Thread-compatible.
class Keyring {
 public:
  // Adds a map from keys to Docker `auths` entries. The kubelet ignores their tokens; Docker does
  // not. An error names the key of an entry that was left out, and nothing of its contents.
  absl::Status Add(const doc::Value& auths, bool with_tokens = false);
  // Adds a Secret of either pull-secret type, and ignores any other.
  absl::Status AddPullSecret(const doc::Value& secret);

  // All that match, the most specific first.
  std::vector<Credential> Find(const Reference& image) const;

 private:
  std::multimap<std::string, Credential, std::greater<>> credentials_;
};

}  // namespace nodefit::oci
