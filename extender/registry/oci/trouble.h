#pragma once

// Which failures of a look-up may pass by themselves, and whose they are.

#include <cstdint>

#include "absl/status/status.h"

namespace nodefit::oci {

enum class Trouble : uint8_t {
  kNone,              // Success, or a considered answer such as 401 or 404.
  kHost,              // No connection, no answer in time, or 5xx.
  kQuota,             // 429, which concerns one credential.
  kCredentialSource,  // A refusal, while a Secret, helper or plugin could not be asked.
};

Trouble TroubleOf(const absl::Status& status);

// Whether trying again at once might mend it, going by the code alone.
bool MayPass(const absl::Status& status);

// These two give `status` a mark that TroubleOf() and IsServerError() read.
absl::Status BlamedOnCredentialSource(absl::Status refusal);
absl::Status AsServerError(absl::Status status);

// Whether the host was reached, and answered 5xx.
bool IsServerError(const absl::Status& status);

}  // namespace nodefit::oci
