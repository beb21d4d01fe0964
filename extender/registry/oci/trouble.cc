#include "extender/registry/oci/trouble.h"

#include "absl/strings/cord.h"
#include "absl/strings/string_view.h"

namespace nodefit::oci {
namespace {

constexpr absl::string_view kCredentialSourceMark = "nodefit.io/credential-source";
constexpr absl::string_view kServerErrorMark = "nodefit.io/server-error";

}  // namespace

Trouble TroubleOf(const absl::Status& status) {
  if (status.GetPayload(kCredentialSourceMark)) return Trouble::kCredentialSource;
  if (absl::IsResourceExhausted(status)) return Trouble::kQuota;
  return MayPass(status) ? Trouble::kHost : Trouble::kNone;
}

bool MayPass(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsResourceExhausted(status);
}

absl::Status BlamedOnCredentialSource(absl::Status refusal) {
  refusal.SetPayload(kCredentialSourceMark, absl::Cord());
  return refusal;
}

absl::Status AsServerError(absl::Status status) {
  status.SetPayload(kServerErrorMark, absl::Cord());
  return status;
}

bool IsServerError(const absl::Status& status) {
  return status.GetPayload(kServerErrorMark).has_value();
}

}  // namespace nodefit::oci
