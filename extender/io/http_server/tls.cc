#include "extender/io/http_server/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "absl/strings/str_cat.h"
#include "extender/io/system/files.h"
#include "extender/io/system/log.h"
#include "matcher/base/digest.h"
#include "matcher/base/status_macros.h"

namespace nodefit::http {
namespace {

absl::Status TlsError(const std::string& file, absl::string_view wanted) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return absl::InvalidArgumentError(absl::StrCat(file, ": expected ", wanted, ": ",
                                                 reason != nullptr ? reason : "unknown error"));
}

std::shared_ptr<SSL_CTX> NewServerContext() {
  std::shared_ptr<SSL_CTX> fresh(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(fresh.get(), TLS1_2_VERSION);
  // Refuses an encrypted key, where OpenSSL would ask on the terminal.
  SSL_CTX_set_default_passwd_cb(fresh.get(), [](char*, int, int, void*) { return 0; });
  // A resumed session would skip the check against a client CA that has since been replaced.
  SSL_CTX_set_session_cache_mode(fresh.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(fresh.get(), SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(fresh.get(), 0);
  return fresh;
}

}  // namespace

absl::Status TlsIdentity::Use(const KeyPair& pair) {
  const std::string pem = pair.certificate + pair.key;
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(
      PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr), X509_free);
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  std::shared_ptr<SSL_CTX> fresh = NewServerContext();
  if (SSL_CTX_use_certificate(fresh.get(), certificate.get()) != 1 ||
      SSL_CTX_use_PrivateKey(fresh.get(), key.get()) != 1) {
    return TlsError("nodefit's own certificate", "a key pair");
  }
  const MutexLock lock(mutex_);
  context_ = std::move(fresh);
  return absl::OkStatus();
}

absl::Status TlsIdentity::Reload() {
  std::string digest;
  for (const std::string* path : {&files_.certificate, &files_.key, &files_.client_ca}) {
    if (path->empty()) continue;
    NODEFIT_ASSIGN_OR_RETURN(const std::string contents, ReadFile(*path));
    digest += Sha256(contents);
  }
  if (const MutexLock lock(mutex_); digest == digest_) return absl::OkStatus();

  std::shared_ptr<SSL_CTX> fresh = NewServerContext();
  if (SSL_CTX_use_certificate_chain_file(fresh.get(), files_.certificate.c_str()) != 1) {
    return TlsError(files_.certificate, "a PEM certificate");
  }
  if (SSL_CTX_use_PrivateKey_file(fresh.get(), files_.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(fresh.get()) != 1) {
    return TlsError(files_.key, "the certificate's PEM key");
  }
  if (!files_.client_ca.empty()) {
    if (SSL_CTX_load_verify_file(fresh.get(), files_.client_ca.c_str()) != 1) {
      return TlsError(files_.client_ca, "PEM certificates");
    }
    // As in Go, an intermediate authority can be trusted without its root.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(fresh.get()), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_verify(fresh.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  const MutexLock lock(mutex_);
  if (context_ != nullptr)
    Log(LogLevel::kInfo, "reloaded the certificates", {{"file", files_.certificate}});
  context_ = std::move(fresh);
  digest_ = std::move(digest);
  return absl::OkStatus();
}

std::shared_ptr<SSL_CTX> TlsIdentity::context() const {
  const MutexLock lock(mutex_);
  return context_;
}

}  // namespace nodefit::http
