#include "extender/images/look_ups/registry_look_up.h"

#include "absl/strings/str_cat.h"
#include "extender/registry/oci/registry_client.h"
#include "extender/registry/oci/trouble.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::images {

ImageStore::LookUp RegistryLookUp(SecretReader read_secret) {
  return [client = std::make_shared<oci::RegistryClient>(), read_secret = std::move(read_secret)](
             const config::Config& config, const ImageKey& key,
             oci::LookUpOptions options) -> absl::StatusOr<oci::Image> {
    oci::Keyring keyring;
    absl::Status secrets;
    bool api_server_failed = false;
    for (const std::string& name : key.pull_secrets) {
      if (!read_secret || *options.cancelled) break;
      const absl::StatusOr<doc::Value> secret = read_secret(key.ns, name);
      const absl::Status status = secret.ok() ? keyring.AddPullSecret(*secret) : secret.status();
      secrets.Update(doc::WithContext("pull secret " + Quoted(name), status));
      // It answers 401 for a moment while nodefit's token is being replaced.
      api_server_failed |= oci::MayPass(status) || absl::IsUnauthenticated(status);
      // An API server that is down would cost each further secret its timeout.
      if (absl::IsDeadlineExceeded(status) || absl::IsUnavailable(status)) break;
    }
    options.credentials = [&](const matcher::Reference& each) { return keyring.Find(each); };
    absl::StatusOr<oci::Image> image = client->LookUp(config.registries, key.reference, options);
    const bool refused =
        absl::IsUnauthenticated(image.status()) || absl::IsNotFound(image.status());
    if (!refused || secrets.ok()) return image;
    const absl::Status refusal(image.status().code(),
                               absl::StrCat(image.status().message(), "; ", secrets.message()));
    return api_server_failed || oci::TroubleOf(image.status()) == oci::Trouble::kCredentialSource
               ? oci::BlamedOnCredentialSource(refusal)
               : refusal;
  };
}

}  // namespace nodefit::images
