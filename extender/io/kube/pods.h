#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "extender/io/kube/api_client.h"
#include "matcher/doc/value.h"

namespace nodefit::kube {

// The field selector of the Pods that run, or still may.
inline constexpr const char* kUnfinished = "status.phase!=Succeeded,status.phase!=Failed";

// Which Pods are meant. What is empty restricts nothing.
struct PodQuery {
  std::string Path() const;

  std::string ns;
  std::string fields;
  std::string labels;
  // From the API server's cache, which may lag, but has an index by node.
  bool cached = false;
};

// See ApiClient::List(). An error says that Pods could not be listed.
absl::Status ListPods(ApiClient& api, const PodQuery& query,
                      const std::function<void(const doc::Value&)>& visit,
                      const std::atomic<bool>* cancelled = nullptr);

// It fails with Aborted unless the Pod of that name is still as it was.
Call EvictionCall(const std::string& ns, const std::string& name, const std::string& uid,
                  const std::string& resource_version, bool dry_run = false);

}  // namespace nodefit::kube
