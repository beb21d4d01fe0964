#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/registry/oci/content_cache.h"
#include "extender/registry/oci/session.h"
#include "matcher/doc/value.h"

namespace nodefit::oci {

struct Manifest {
  std::string digest;
  doc::Value content;
};

// Parses a manifest, an index or an image's config, within a limit on its values.
absl::StatusOr<doc::Value> ParseManifest(absl::string_view bytes);
bool IsIndexType(absl::string_view media_type);

// Reads manifests and blobs through one Session, and verifies every digest. Content that does not
// match its digest, or is not what it claims to be, is DataLoss. Thread-safe.
class ContentReader {
 public:
  // What `cache` holds is not fetched again, and what is fetched is added to it.
  ContentReader(Session& session, ContentCache& cache) : session_(session), cache_(cache) {}

  Session& session() const { return session_; }

  // Asks by HEAD, which Docker Hub does not count against its quota. Empty if that does not tell.
  absl::StatusOr<std::string> ResolveTag(const std::string& tag) const;
  absl::StatusOr<Manifest> ReadManifest(const std::string& tag_or_digest) const;
  // OutOfRange if the blob is larger than `limit`.
  absl::StatusOr<std::string> ReadBlob(const doc::Value& descriptor, size_t limit) const;
  // Passes each byte of a blob of any size to `receive` once, and keeps none. The digest can only
  // be checked at the end, so nothing may be concluded from the bytes until this has returned OK.
  absl::Status StreamBlob(const doc::Value& descriptor,
                          absl::FunctionRef<absl::Status(absl::string_view)> receive) const;

 private:
  Session& session_;
  ContentCache& cache_;
};

}  // namespace nodefit::oci
