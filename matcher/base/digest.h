#pragma once

#include <string>

#include "absl/strings/string_view.h"

struct evp_md_ctx_st;  // OpenSSL's.

namespace nodefit {

// In lower-case hexadecimal.
std::string Sha256(absl::string_view bytes);
std::string Sha512(absl::string_view bytes);

// The same for bytes that come in pieces. Thread-compatible.
class Hasher {
 public:
  enum Algorithm { kSha256, kSha512 };

  explicit Hasher(Algorithm algorithm);
  Hasher(const Hasher&) = delete;
  Hasher& operator=(const Hasher&) = delete;
  ~Hasher();

  void Add(absl::string_view bytes);
  // May be called once.
  std::string Finish();

 private:
  evp_md_ctx_st* context_;
};

}  // namespace nodefit
