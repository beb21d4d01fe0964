#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "extender/io/http_client/client.h"
#include "extender/registry/oci/image.h"
#include "extender/registry/oci/keyring.h"
#include "extender/registry/oci/machine_credentials.h"
#include "extender/registry/oci/registry_state.h"
#include "extender/registry/oci/repository.h"
#include "extender/registry/oci/session.h"
#include "extender/registry/oci/settings.h"

namespace nodefit::oci {

struct LookUpOptions {
  // The caller's own credentials for a repository, tried before the machine's.
  std::function<std::vector<Credential>(const Reference&)> credentials;
  Earlier earlier;
  const std::atomic<bool>* cancelled = nullptr;
  // The platforms of an index whose configs are wanted.
  matcher::PlatformSet configs_for;
  // Sends no credential, and runs no helper or plugin. Fails if any mirror refuses that, since a
  // credential might have found something else there.
  bool anonymous = false;
  bool urgent = false;        // See RegistryState::Admit().
  bool spares_quota = false;  // For this and the next, see Session::Context.
  std::atomic<bool>* strained = nullptr;
};

// Looks up images, through their mirrors and with each credential in turn. Thread-safe.
class RegistryClient {
 public:
  // Blocks until its Deadline at the latest. An image without an artifact is no error.
  // See Session::Fetch() and RepositoryReader for the error codes; a missing image is NotFound.
  absl::StatusOr<Image> LookUp(const Settings& settings, const Reference& reference,
                               const LookUpOptions& given = {});

  // Calls `read` with a Session for the image's repository, through each mirror and with each
  // credential in turn, until a call succeeds. Only silence ends a Session, so `read` can download
  // layers. InvalidArgument, OutOfRange and Cancelled are final: no other host would do better.
  absl::Status Read(const Settings& settings, const Reference& reference,
                    const LookUpOptions& options, absl::FunctionRef<absl::Status(Session&)> read);

 private:
  absl::Status TryCredentials(const Session::Context& context, const Reference& reference,
                              const std::string& upstream, const LookUpOptions& options,
                              absl::FunctionRef<absl::Status(Session&)> read);
  absl::StatusOr<Image> LookUpAt(const Session::Context& context, const Reference& reference,
                                 const std::string& upstream, const LookUpOptions& options);

  net::Client client_;
  RegistryState state_;
  ConfigTable configs_;
  MachineCredentials machine_credentials_;
};

}  // namespace nodefit::oci
