#pragma once

// The NodeDeclaredFeatures gate, as Kubernetes's components report it in their metrics.

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/cli/doctor/scrape.h"
#include "matcher/index/snapshot.h"

namespace nodefit::doctor {

struct ComponentGate {
  // "on", "off" or "unknown".
  const char* State() const { return !enabled ? "unknown" : (*enabled ? "on" : "off"); }

  std::string component;
  std::optional<bool> enabled;
  std::string detail;  // Why it is unknown, or how it was concluded.
};

// From flags that read "NAME=URL" or "NAME=FILE".
absl::StatusOr<std::vector<Endpoint>> ParseComponents(const std::vector<std::string>& flags);

// Asks the API server, the schedulers that run as Pods, those in `extra`, and one Ready kubelet of
// each minor version in each of `pools` (empty means all).
std::vector<ComponentGate> ReadGates(kube::ApiClient& api, const matcher::Snapshot& index,
                                     const std::vector<std::string>& pools,
                                     const std::vector<Endpoint>& extra);

// "on in A; off in B, C" if some component has the gate on and another off; otherwise empty.
std::string DescribeDisagreement(const std::vector<ComponentGate>& gates);

}  // namespace nodefit::doctor
