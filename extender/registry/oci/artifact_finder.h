#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/registry/oci/content_reader.h"
#include "extender/registry/oci/image.h"

namespace nodefit::oci {

inline constexpr absl::string_view kArtifactType =
    "application/vnd.nfd.image-compatibility.v1alpha1";

// Finds the compatibility artifacts of one repository's manifests. The manifest that an artifact is
// attached to is its subject, and what is attached to a subject are its referrers. Thread-safe.
class ArtifactFinder {
 public:
  // Past this many broken artifacts of one subject, older ones are not tried.
  static constexpr int kMaxBrokenArtifacts = 8;

  explicit ArtifactFinder(const ContentReader& content)
      : content_(content), session_(content.session()) {}

  // The newest valid artifact of `subject`. A broken one is no error, and only sets `problem`.
  // `known` is the subject's artifact of an earlier look-up, if any, and is not fetched again.
  absl::StatusOr<Artifact> Find(const std::string& subject, const Artifact& known);

 private:
  struct Referrers {
    std::vector<doc::Value> descriptors;
    bool answered = false;  // Whether the referrers API gave a list.
    // Why the other host, to which the registry passed the call on, did not.
    absl::Status failure_elsewhere;
  };

  absl::StatusOr<Referrers> ListByApi(const std::string& subject);
  absl::StatusOr<std::vector<doc::Value>> ListByTag(const std::string& subject, bool api_answered,
                                                    bool& left_registry);
  absl::StatusOr<Artifact> NewestValid(const std::vector<doc::Value>& descriptors,
                                       const std::string& subject, const Artifact& known);
  absl::StatusOr<Artifact> ReadArtifact(const std::string& digest, const std::string& subject);
  absl::StatusOr<doc::Value> ReadArtifactManifest(const std::string& digest,
                                                  const std::string& subject);

  const ContentReader& content_;
  Session& session_;
  std::atomic<bool> may_have_api_ = true;
};

}  // namespace nodefit::oci
