#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "extender/base/loop.h"
#include "extender/kube/api_client.h"
#include "extender/policy/pod.h"

namespace nodefit::pods {

// Posts Warning Events on Pods in the background, at a bounded rate, dropping them if too many
// wait. Thread-safe, and never blocks.
class EventRecorder {
 public:
  explicit EventRecorder(kube::ApiClient& api);

  // Does nothing, and returns false, if this Pod was lately warned for the same `reason` and
  // `subject`. Those also name the Event, so that replicas do not repeat each other.
  bool Warn(const policy::Pod& pod, const std::string& reason, const std::string& subject,
            const std::string& message);

 private:
  absl::Duration PostNext();

  kube::ApiClient& api_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, absl::Time> warned_;
  std::deque<kube::Call> queue_;
  absl::StatusCode last_failure_ = absl::StatusCode::kOk;
  Loop loop_;
};

}  // namespace nodefit::pods
