#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "extender/registry/oci/registry_client.h"
#include "matcher/doc/value.h"

namespace nodefit::oci {

using SecretReader =
    std::function<absl::StatusOr<doc::Value>(const std::string& ns, const std::string& name)>;

// The way to one image: its registry's settings, and the credentials of whoever wants it. A refusal
// also names the first pull secret that could not be used. Thread-safe.
class ImageAccess {
 public:
  const Reference& reference() const { return reference_; }

  // See RegistryClient. Credentials in `options` take the place of the pull secrets.
  absl::StatusOr<Image> LookUp(LookUpOptions options = {}) const;
  absl::Status Read(LookUpOptions options, absl::FunctionRef<absl::Status(Session&)> read) const;

 private:
  friend class Access;
  ImageAccess() = default;

  LookUpOptions WithPullSecrets(LookUpOptions options) const;
  absl::Status Explained(const absl::Status& status) const;

  std::shared_ptr<RegistryClient> client_;
  Settings settings_;
  Reference reference_;
  Keyring keyring_;
  absl::Status secrets_;
  bool api_server_failed_ = false;
};

// How a process reaches registries. Copies share connections, tokens and quotas. Thread-safe.
class Access {
 public:
  struct Options {
    // Each of these three has the host of every image trusted; see Settings::TrustNamedHost().
    bool images_named_by_user = false;
    bool plain_http = false;
    std::string ca_file;
    SecretReader read_secret;  // Empty where there are no Secrets.
  };

  // Fails if the CA file cannot be read.
  static absl::StatusOr<Access> Open(Options options);

  // Reads the pull secrets anew, so that rotating one takes effect.
  ImageAccess To(const Settings& settings, const Reference& image, const std::string& ns = "",
                 const std::vector<std::string>& pull_secrets = {},
                 const std::atomic<bool>* cancelled = nullptr) const;

 private:
  Access() = default;

  Options options_;
  std::string ca_pem_;
  std::shared_ptr<RegistryClient> client_ = std::make_shared<RegistryClient>();
};

}  // namespace nodefit::oci
