#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace nodefit::matcher {

inline constexpr absl::string_view kDockerHub = "docker.io";

// An image's name with the defaults filled in, as container runtimes read it.
struct Reference {
  static absl::StatusOr<Reference> Parse(absl::string_view text);

  // "host/path[:tag][@digest]".
  std::string ToString() const;

  std::string host;  // With any port.
  std::string path;
  std::string tag;  // "latest" if there is neither tag nor digest.
  std::string digest;
};

// Whether `text` is "host[:port]".
bool IsHost(absl::string_view text);

// In lower case, with Docker Hub's several names made one.
std::string CanonicalHost(absl::string_view host);

// Whether `text` is a SHA-256 or SHA-512 digest, the two that can be verified.
bool IsDigest(absl::string_view text);

// The digest of `bytes`, by the algorithm of `like`; SHA-256 if that is empty.
std::string DigestOf(absl::string_view bytes, absl::string_view like = "");

}  // namespace nodefit::matcher
