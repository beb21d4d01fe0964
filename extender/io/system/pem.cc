#include "extender/io/system/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>
#include <random>

#include "absl/functional/function_ref.h"

namespace nodefit {
namespace {

using BioPtr = std::unique_ptr<BIO, decltype(&BIO_free)>;

std::string WrittenBy(absl::FunctionRef<void(BIO*)> write) {
  const BioPtr output(BIO_new(BIO_s_mem()), BIO_free);
  write(output.get());
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(output.get(), &text);
  return {text, size};
}

std::string PemOf(const X509* certificate) {
  return WrittenBy([&](BIO* output) { PEM_write_bio_X509(output, certificate); });
}

bool AddExtension(X509* certificate, int id, const std::string& value) {
  const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, id, value.c_str()), X509_EXTENSION_free);
  return extension != nullptr && X509_add_ext(certificate, extension.get(), -1) == 1;
}

}  // namespace

std::vector<Certificate> CertificatesIn(absl::string_view pem) {
  std::vector<Certificate> found;
  const BioPtr input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  if (input == nullptr) return found;
  const auto no_password = [](char*, int, int, void*) { return 0; };
  STACK_OF(X509_INFO)* items = PEM_X509_INFO_read_bio(input.get(), nullptr, no_password, nullptr);
  for (int i = 0; i < sk_X509_INFO_num(items); ++i) {
    const X509* certificate = sk_X509_INFO_value(items, i)->x509;
    if (certificate == nullptr) continue;
    std::array<char, ub_common_name + 1> name{};
    X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(),
                              static_cast<int>(name.size()));
    tm expires{};
    ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &expires);
    found.push_back({PemOf(certificate), name.data(), absl::FromTM(expires, absl::UTCTimeZone())});
  }
  sk_X509_INFO_pop_free(items, X509_INFO_free);
  ERR_clear_error();
  return found;
}

absl::StatusOr<KeyPair> MakeServerKeyPair(const std::string& common_name, const std::string& host,
                                          absl::Time from, absl::Time until) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> owner(X509_new(), X509_free);
  X509* certificate = owner.get();
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), uint64_t{std::random_device()()} + 1);
  ASN1_TIME_set(X509_getm_notBefore(certificate), absl::ToTimeT(from));
  ASN1_TIME_set(X509_getm_notAfter(certificate), absl::ToTimeT(until));
  X509_NAME* name = X509_get_subject_name(certificate);
  X509_NAME_add_entry_by_NID(name, NID_commonName, MBSTRING_UTF8,
                             reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1,
                             0);
  X509_set_issuer_name(certificate, name);
  const bool is_made = key != nullptr && X509_set_pubkey(certificate, key.get()) == 1 &&
                       AddExtension(certificate, NID_subject_alt_name, "DNS:" + host) &&
                       AddExtension(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
                       AddExtension(certificate, NID_ext_key_usage, "serverAuth") &&
                       X509_sign(certificate, key.get(), EVP_sha256()) != 0;
  ERR_clear_error();
  if (!is_made) return absl::InvalidArgumentError("cannot make a certificate for that host name");
  return KeyPair{PemOf(certificate), WrittenBy([&](BIO* output) {
                   PEM_write_bio_PrivateKey(output, key.get(), nullptr, nullptr, 0, nullptr,
                                            nullptr);
                 })};
}

}  // namespace nodefit
