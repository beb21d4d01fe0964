#pragma once

// Takes steering's marks out of a cluster. Neither function needs a running nodefit. Each goes on
// past an object that it cannot change, and then fails with the first such error.

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "extender/io/kube/api_client.h"

namespace nodefit::steering {

// Is told of each change, in a line for a person.
using UpkeepLog = absl::FunctionRef<void(const std::string& line)>;

// Lifts nodefit's gate from every Pod, which is then scheduled unchecked, and the startup taint
// from every node.
absl::Status ReleaseSteering(kube::ApiClient& api, UpkeepLog log);

// Removes the labels that no Pod or DaemonSet names, and their saved needs. See
// SteeringStatus::Read() for `ns`.
absl::Status CleanSteering(kube::ApiClient& api, const std::string& ns, UpkeepLog log);

}  // namespace nodefit::steering
