#include "matcher/base/digest.h"

#include <openssl/evp.h>

#include <array>

#include "absl/strings/escaping.h"

namespace nodefit {
namespace {

std::string HexDigest(absl::string_view bytes, const EVP_MD* algorithm) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest;
  unsigned size = 0;
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), &size, algorithm, nullptr);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), size});
}

}  // namespace

std::string Sha256(absl::string_view bytes) {
  // EVP_sha256() would have the algorithm looked up at each call, under a lock.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return HexDigest(bytes, algorithm);
}
std::string Sha512(absl::string_view bytes) { return HexDigest(bytes, EVP_sha512()); }

Hasher::Hasher(Algorithm algorithm) : context_(EVP_MD_CTX_new()) {
  EVP_DigestInit_ex(context_, algorithm == kSha512 ? EVP_sha512() : EVP_sha256(), nullptr);
}

Hasher::~Hasher() { EVP_MD_CTX_free(context_); }

void Hasher::Add(absl::string_view bytes) {
  EVP_DigestUpdate(context_, bytes.data(), bytes.size());
}

std::string Hasher::Finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest;
  unsigned size = 0;
  EVP_DigestFinal_ex(context_, digest.data(), &size);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), size});
}

}  // namespace nodefit
