#pragma once

// Reads workloads from an API server. Everywhere here, an empty `ns` means every namespace, and
// each object that is visited has its `kind` and `apiVersion`.

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "extender/io/kube/api_client.h"

namespace nodefit::reports {

using ObjectVisitor = std::function<void(const doc::Value&)>;

// `words` are as kubectl takes them: "deploy/a job/b", "deploy a b", or "deploy,job" for all of
// those types. An object that cannot be read goes to `failed`, and the others are still visited.
absl::Status ForEachNamedObject(kube::ApiClient& api, const std::string& ns,
                                const std::vector<std::string>& words, const ObjectVisitor& visit,
                                const std::function<void(const absl::Status&)>& failed);

// Visits the Deployments, StatefulSets, DaemonSets, CronJobs, and the Jobs that have not ended and
// that no CronJob made.
absl::Status ForEachBuiltInWorkload(kube::ApiClient& api, const std::string& ns,
                                    const ObjectVisitor& visit);

// Whether a workload of one of those kinds made the Pod. Other API groups have kinds of the same
// names, such as Volcano's Job.
bool BelongsToBuiltInWorkload(const doc::Value& pod);

}  // namespace nodefit::reports
