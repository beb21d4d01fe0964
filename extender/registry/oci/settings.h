#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace nodefit::oci {

// Another host that serves a registry's images.
struct Mirror {
  std::string host;
  // What it puts before each repository's path, such as "dockerhub/". Empty or ends with '/'.
  std::string prefix;
};

struct HostSettings {
  bool plain_http = false;
  std::vector<Mirror> mirrors;  // Tried in order before this one.
  std::string ca_pem;           // Trusted beside the system's authorities.
  std::string proxy;            // Empty means the environment's.
};

// A kubelet credential-provider plugin.
struct CredentialProvider {
  std::string command;
  std::vector<std::string> args;
  std::map<std::string, std::string> environment;
  std::string api_version;
  std::vector<std::string> match_images;
  absl::Duration default_cache_duration;
};

// How registries are reached.
struct Settings {
  // Lists a host that the user has named on the command line, so that it may be a loopback address,
  // and applies --plain-http and --ca-file to it. One that `allowed_hosts` rules out stays so.
  void TrustNamedHost(absl::string_view name, bool plain_http, absl::string_view ca_pem);

  // By CanonicalHost(). A host that is listed may be a loopback or link-local address.
  std::map<std::string, HostSettings> hosts;
  // Patterns, in which * is any text, for the other hosts that may be contacted. Empty allows all.
  std::vector<std::string> allowed_hosts;
  std::string docker_config_file;  // Read at each look-up; it need not exist.
  std::vector<CredentialProvider> credential_providers;
  absl::Duration timeout = absl::Seconds(10);  // The longest silence; see Deadline.
};

}  // namespace nodefit::oci
