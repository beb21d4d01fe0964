#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "extender/decision/pods/pod.h"
#include "extender/io/kube/api_client.h"

namespace nodefit::reports {

// The API server gives a new Pod that names no pull secret those of its service account. This does
// the same for a template. Each account is read once. Thread-compatible.
class AccountSecrets {
 public:
  // `pod` was read from `object`. An account that cannot be read adds nothing.
  void AddTo(decision::Pod& pod, const doc::Value& object, kube::ApiClient& api);

 private:
  // By namespace and account.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> secrets_;
};

}  // namespace nodefit::reports
