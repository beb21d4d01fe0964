#pragma once

#include <string>
#include <utility>

#include "extender/cluster/cluster_files.h"

namespace nodefit::cluster {

inline absl::Status ReadClusterBytes(absl::string_view bytes, const std::string& source,
                                     ObjectReader& reader, ClusterFiles& files) {
  return ReadClusterStream([&bytes] { return std::exchange(bytes, {}); }, source, reader, files);
}

}  // namespace nodefit::cluster
