#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "extender/io/system/pem.h"
#include "matcher/base/mutex.h"

struct ssl_ctx_st;

namespace nodefit::http {

struct TlsFiles {
  std::string certificate;
  std::string key;
  std::string client_ca;  // If given, clients must show a certificate that it signed.
};

// A server's certificate and client CA, following their files. Thread-safe.
class TlsIdentity {
 public:
  explicit TlsIdentity(TlsFiles files) : files_(std::move(files)) {}

  // Reads the files, and uses them for new connections if they changed. After an error, which
  // names the file, the old ones stay in force.
  absl::Status Reload();

  // Uses that pair for new connections, for an identity that has no files.
  absl::Status Use(const KeyPair& pair);

  // REQUIRES: one of those two has succeeded once.
  std::shared_ptr<ssl_ctx_st> context() const;

 private:
  const TlsFiles files_;
  mutable Mutex mutex_;
  std::string digest_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<ssl_ctx_st> context_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace nodefit::http
