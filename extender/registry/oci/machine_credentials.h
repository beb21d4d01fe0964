#pragma once

#include <atomic>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "extender/registry/oci/keyring.h"
#include "extender/registry/oci/settings.h"
#include "matcher/base/mutex.h"

namespace nodefit::oci {

// Where Docker keeps its config for this user: under $DOCKER_CONFIG, else ~/.docker.
std::string DefaultDockerConfigFile();

// Reads a kubelet CredentialProviderConfig whose plugins are in `bin_dir`.
absl::StatusOr<std::vector<CredentialProvider>> ParseCredentialProviders(
    const doc::Value& config, const std::string& source, const std::string& bin_dir);

// The credentials that, like a node's, serve every namespace: a Docker config file with its
// helpers, and kubelet credential-provider plugins. Thread-safe.
class MachineCredentials {
 public:
  struct Patience {
    absl::Time deadline;
    const std::atomic<bool>* cancelled = nullptr;
  };

  // Appends what the sources hold for `image`. One that fails does not keep the others from being
  // asked; its error is returned.
  absl::Status Find(const Settings& settings, const Reference& image, Patience patience,
                    std::vector<Credential>& found);

  // Has the plugins asked afresh, after a registry has refused what they gave. Returns whether
  // some of that dated from before `since`, so that asking again may help.
  bool Forget(const Reference& image, absl::Time since);

 private:
  struct Answer {
    Keyring keyring;
    absl::Time given;
    absl::Time expires;
  };

  absl::Status AskDockerConfig(const std::string& path, const Reference& image, Patience patience,
                               std::vector<Credential>& found);
  absl::Status AskHelperUnlessHung(const std::string& name, const Reference& image,
                                   Patience patience, std::vector<Credential>& found);
  absl::StatusOr<Keyring> AskProvider(const CredentialProvider& provider, const Reference& image,
                                      Patience patience);

  Mutex mutex_;
  // By the image, registry or "" that the answer is for, and the plugin.
  std::map<std::pair<std::string, std::string>, Answer> answers_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, absl::Time> hung_until_ ABSL_GUARDED_BY(mutex_);  // By helper.
};

}  // namespace nodefit::oci
