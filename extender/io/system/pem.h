#pragma once

#include "absl/strings/string_view.h"

namespace nodefit {

// Whether `pem` holds at least one certificate, and nothing that is damaged or cut short.
bool HoldsWholeCertificates(absl::string_view pem);

}  // namespace nodefit
