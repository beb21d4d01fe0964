#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/oci/image.h"
#include "extender/oci/session.h"
#include "matcher/doc/value.h"

namespace nodefit::oci {

inline constexpr absl::string_view kArtifactType =
    "application/vnd.nfd.image-compatibility.v1alpha1";

// Reads an image and its compatibility artifacts through one Session, verifying every digest.
// Content that does not match its digest, or is not what it claims to be, is DataLoss.
class RepositoryReader {
 public:
  // What `previous` holds under the same digests is not fetched again. It may be null.
  RepositoryReader(Session& session, const Image* previous)
      : session_(session), previous_(previous) {}

  absl::StatusOr<Image> Read(const Reference& reference);

 private:
  struct Manifest {
    std::string digest;
    doc::Value content;
  };
  struct Candidate {
    absl::Time created;
    std::string digest;
  };

  absl::StatusOr<std::string> ResolveTag(const std::string& tag);
  absl::StatusOr<Manifest> ReadManifest(const std::string& tag_or_digest);
  absl::StatusOr<std::string> ReadBlob(const doc::Value& descriptor, size_t limit);
  absl::Status AddPlatforms(const Manifest& manifest, int depth, Image& image);

  absl::StatusOr<Artifact> NewestArtifact(const std::string& subject);
  absl::StatusOr<std::vector<doc::Value>> ReferrersByApi(const std::string& subject);
  absl::StatusOr<std::vector<doc::Value>> ReferrersByTag(const std::string& subject);
  absl::StatusOr<Artifact> NewestOf(const std::vector<doc::Value>& referrers,
                                    const std::string& subject);
  absl::StatusOr<doc::Value> ReadArtifactManifest(const std::string& digest,
                                                  const std::string& subject);
  const Artifact* KnownArtifact(const std::string& digest, const std::string& subject) const;

  Session& session_;
  const Image* previous_;
  bool has_referrers_api_ = true;
};

}  // namespace nodefit::oci
