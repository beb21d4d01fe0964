#include "extender/io/system/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <memory>

namespace nodefit {

bool HoldsWholeCertificates(absl::string_view pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  if (input == nullptr) return false;
  const auto no_password = [](char*, int, int, void*) { return 0; };
  STACK_OF(X509_INFO)* items = PEM_X509_INFO_read_bio(input.get(), nullptr, no_password, nullptr);
  ERR_clear_error();
  bool found = false;
  for (int i = 0; i < sk_X509_INFO_num(items); ++i) {
    found |= sk_X509_INFO_value(items, i)->x509 != nullptr;
  }
  sk_X509_INFO_pop_free(items, X509_INFO_free);
  return found;
}

}  // namespace nodefit
