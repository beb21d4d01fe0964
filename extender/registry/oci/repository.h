#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "extender/registry/oci/artifact_finder.h"
#include "extender/registry/oci/config_table.h"
#include "extender/registry/oci/content_reader.h"
#include "extender/registry/oci/image.h"

namespace nodefit::oci {

// What an earlier look-up of the same name has left. None of it is fetched again.
struct Earlier {
  const Image* image = nullptr;     // The last good result.
  ContentCache* content = nullptr;  // From attempts that have failed since.
  // Whether `image` is the result as soon as the name proves to have the same digest.
  bool tag_only = false;
  // Called as soon as the name proves to have another digest, before the new image is read.
  std::function<void()> on_tag_moved;
};

// Reads an image's platforms, compatibility artifacts and configs through one Session. What does
// not depend on another answer is asked side by side. See ContentReader and Session::Fetch() for
// the errors.
class RepositoryReader {
 public:
  // REQUIRES: earlier.content is not null.
  RepositoryReader(Session& session, const Earlier& earlier, ConfigTable& configs)
      : earlier_(earlier),
        configs_(configs),
        content_(session, *earlier.content),
        artifacts_(content_) {}

  // Of an index, it reads the configs of the Linux platforms in `configs_for`. Failing at that
  // fails nothing else, and leaves a config_problem and perhaps a config_failure.
  absl::StatusOr<Image> Read(const matcher::Reference& reference, matcher::PlatformSet configs_for);

 private:
  absl::Status AddPlatforms(const Manifest& manifest, int depth, Image& image);
  absl::Status FindArtifact(const std::string& subject, const Platform& platform,
                            Artifact& artifact);

  absl::Status AddConfig(PlatformManifest& child);
  absl::StatusOr<ReadConfigPtr> ConfigOf(const std::string& digest, const Manifest* manifest);
  absl::StatusOr<doc::Value> FetchConfig(const Manifest& manifest);

  const Earlier& earlier_;
  ConfigTable& configs_;
  ContentReader content_;
  ArtifactFinder artifacts_;
};

}  // namespace nodefit::oci
