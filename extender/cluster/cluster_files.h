#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "extender/cluster/gpu_claims.h"
#include "extender/cluster/objects.h"
#include "extender/cluster/pod_store.h"
#include "extender/cluster/requirement_object.h"
#include "matcher/doc/text_input.h"
#include "matcher/profile/profile.h"

namespace nodefit::cluster {

struct ClusterFiles {
  std::vector<NodeObject> nodes;
  std::vector<FeatureObject> features;
  PodStore pods;
  std::vector<RequirementObject> requirements;
  std::vector<ClaimObject> claims;
  std::vector<profile::Profile> profiles;
};

// Is told now and then how far a long read is, as in "Reading nodes.json: 120 of 340 MB".
using ReadProgress = std::function<void(absl::string_view)>;

// Adds the objects in a file, or in the .yaml, .yml, .json and .jsonl files below a folder, as
// kubectl prints them. Objects of other kinds are passed over. Each file is read once, an object
// at a time, so it may be a pipe. The path "-" is standard input. `progress` may be null.
// A file without any document is an error, in a folder too: a failed export leaves such a file.
absl::Status ReadClusterPath(const std::string& path, ObjectReader& reader, ClusterFiles& files,
                             const ReadProgress& progress = nullptr);

// The same for one file's bytes.
absl::Status ReadClusterStream(doc::ByteReader read, const std::string& source,
                               ObjectReader& reader, ClusterFiles& files);

}  // namespace nodefit::cluster
