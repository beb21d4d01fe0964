#pragma once

#include <atomic>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "extender/io/kube/api_client.h"

namespace nodefit::kube {

// One ConfigMap that holds a state which all replicas may write. Its errors name it. Thread-safe.
class ConfigMap {
 public:
  // An empty `ns` means that of the kubeconfig or service account.
  ConfigMap(ApiClient& api, const std::string& ns, std::string name,
            const std::atomic<bool>* cancelled = nullptr)
      : api_(api),
        ns_(ns.empty() ? api.connection().default_namespace : ns),
        name_(std::move(name)),
        cancelled_(cancelled) {}

  // The object; null if there is none yet.
  absl::StatusOr<doc::Value> Get(absl::Duration timeout = absl::Seconds(10)) const;
  // Aborted if someone else has written since `read` was got.
  absl::Status Put(const doc::Value& read, doc::Value data) const;

  // The collection that holds only this ConfigMap.
  std::string WatchPath() const;
  const std::string& ns() const { return ns_; }
  const std::string& name() const { return name_; }
  // Puts its name before an error.
  absl::Status Named(const absl::Status& status) const;

 private:
  ApiClient& api_;
  std::string ns_;
  std::string name_;
  const std::atomic<bool>* cancelled_;
};

}  // namespace nodefit::kube
