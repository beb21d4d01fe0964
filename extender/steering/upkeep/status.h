#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/io/kube/api_client.h"
#include "extender/steering/model/state.h"
#include "extender/steering/model/usage.h"

namespace nodefit::steering {

// All that steering has put into a cluster, as it is now. It takes no running nodefit.
struct SteeringStatus {
  struct MarkedNode {
    std::string name;
    std::string uid;
    std::vector<std::string> labels;  // The keys of steering's.
    bool tainted = false;
    bool is_starting = false;  // Its taint is the one that it came with.
  };

  // `ns` is that of the Lease and the ConfigMaps. If it is empty, all namespaces are searched.
  static absl::StatusOr<SteeringStatus> Read(kube::ApiClient& api, const std::string& ns);

  static absl::StatusOr<std::vector<MarkedNode>> ReadNodes(kube::ApiClient& api);

  doc::Value AsValue() const;

  std::string leader;  // Empty if the Lease is missing, released or overdue.
  State state;
  std::map<std::string, std::string> namespace_of_config_map;
  std::vector<std::string> problems;
  std::vector<MarkedNode> nodes;
  Usage usage;
};

}  // namespace nodefit::steering
