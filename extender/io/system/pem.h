#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace nodefit {

struct Certificate {
  std::string pem;
  std::string common_name;
  absl::Time expires;
};

// None if anything in `pem` is damaged or cut short.
std::vector<Certificate> CertificatesIn(absl::string_view pem);
inline bool HoldsWholeCertificates(absl::string_view pem) { return !CertificatesIn(pem).empty(); }

// Both in PEM.
struct KeyPair {
  std::string certificate;
  std::string key;
};

// A new key, and a certificate for the server `host` that vouches for itself and for nothing else.
absl::StatusOr<KeyPair> MakeServerKeyPair(const std::string& common_name, const std::string& host,
                                          absl::Time from, absl::Time until);

}  // namespace nodefit
