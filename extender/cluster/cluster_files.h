#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "extender/cluster/objects.h"
#include "extender/cluster/requirement_object.h"
#include "matcher/doc/value.h"

namespace nodefit::cluster {

struct ClusterFiles {
  std::vector<NodeObject> nodes;
  std::vector<FeatureObject> features;
  std::vector<doc::Value> pods;
  std::vector<RequirementObject> requirements;
};

// Adds the objects in a file, or in the .yaml, .yml, .json and .jsonl files below a folder, as
// kubectl prints them. Objects of other kinds are passed over.
absl::Status ReadClusterPath(const std::string& path, ObjectReader& reader, ClusterFiles& files);

// The same for one file's bytes.
absl::Status ReadClusterBytes(std::string bytes, const std::string& source, ObjectReader& reader,
                              ClusterFiles& files);

}  // namespace nodefit::cluster
