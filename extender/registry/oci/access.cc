#include "extender/registry/oci/access.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/io/system/files.h"
#include "extender/registry/oci/trouble.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::oci {

absl::StatusOr<Image> ImageAccess::LookUp(LookUpOptions options) const {
  absl::StatusOr<Image> image =
      client_->LookUp(settings_, reference_, WithPullSecrets(std::move(options)));
  if (!image.ok()) return Explained(image.status());
  return image;
}

absl::Status ImageAccess::Read(LookUpOptions options,
                               absl::FunctionRef<absl::Status(Session&)> read) const {
  return Explained(client_->Read(settings_, reference_, WithPullSecrets(std::move(options)), read));
}

LookUpOptions ImageAccess::WithPullSecrets(LookUpOptions options) const {
  if (!options.credentials)
    options.credentials = [this](const Reference& each) { return keyring_.Find(each); };
  return options;
}

absl::Status ImageAccess::Explained(const absl::Status& status) const {
  if (secrets_.ok() || (!absl::IsUnauthenticated(status) && !absl::IsNotFound(status)))
    return status;
  const absl::Status refusal(status.code(),
                             absl::StrCat(status.message(), "; ", secrets_.message()));
  return api_server_failed_ || TroubleOf(status) == Trouble::kCredentialSource
             ? BlamedOnCredentialSource(refusal)
             : refusal;
}

absl::StatusOr<Access> Access::Open(Options options) {
  Access access;
  NODEFIT_ASSIGN_OR_RETURN(access.ca_pem_, ReadFileIfNamed(options.ca_file));
  access.options_ = std::move(options);
  return access;
}

ImageAccess Access::To(const Settings& settings, const Reference& image, const std::string& ns,
                       const std::vector<std::string>& pull_secrets,
                       const std::atomic<bool>* cancelled) const {
  ImageAccess way;
  way.client_ = client_;
  way.settings_ = settings;
  way.reference_ = image;
  if (options_.images_named_by_user || options_.plain_http || !ca_pem_.empty())
    way.settings_.TrustNamedHost(image.host, options_.plain_http, ca_pem_);
  for (const std::string& name : pull_secrets) {
    if (!options_.read_secret || (cancelled != nullptr && *cancelled)) break;
    const absl::StatusOr<doc::Value> secret = options_.read_secret(ns, name);
    const absl::Status status = secret.ok() ? way.keyring_.AddPullSecret(*secret) : secret.status();
    way.secrets_.Update(doc::WithContext("pull secret " + Quoted(name), status));
    // It answers 401 for a moment while nodefit's token is being replaced.
    way.api_server_failed_ |= MayPass(status) || absl::IsUnauthenticated(status);
    // An API server that is down would cost each further secret its timeout.
    if (absl::IsDeadlineExceeded(status) || absl::IsUnavailable(status)) break;
  }
  return way;
}

}  // namespace nodefit::oci
