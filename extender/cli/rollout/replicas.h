#pragma once

// What the running replicas of `serve` say of themselves in their metrics.

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/cli/doctor/scrape.h"

namespace nodefit::reports {

using Group = std::pair<std::string, std::string>;  // A pool and a kubelet minor.

struct Rejections {
  double filter = 0;
  double update = 0;
  double audit = 0;  // Of both stages.
};

struct Replica {
  std::string name;
  absl::Status error;  // If it is set, nothing below is.
  std::string fingerprint;
  bool config_valid = true;
  bool synced = false;
  bool state_healthy = true;
  double isolated_pools = 0;
  std::map<Group, Rejections> rejections;
  double filter_calls = 0;
  // The bound of the bucket that holds the 99th percentile of filter calls, if there were any.
  std::optional<double> filter_p99_seconds;
};

// The running Pods labelled app.kubernetes.io/name=nodefit that have a port named `metrics`, as
// reached through the API server.
absl::StatusOr<std::vector<doctor::Endpoint>> FindReplicas(kube::ApiClient& api);

// Counts cover the next `window`, or each replica's lifetime if that is zero.
std::vector<Replica> ReadReplicas(kube::ApiClient& api,
                                  const std::vector<doctor::Endpoint>& endpoints,
                                  absl::Duration window);

// Of all replicas in their lifetimes. Nothing if there is none, or one cannot be read.
std::optional<double> CountFilterCalls(kube::ApiClient& api,
                                       const std::vector<doctor::Endpoint>& endpoints);

}  // namespace nodefit::reports
