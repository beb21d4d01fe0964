#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "extender/io/kube/api_client.h"

namespace nodefit::reports {

// The API server gives a new Pod that names no pull secret those of its service account. This finds
// them for a template. Each account is read once. Thread-compatible.
class AccountSecrets {
 public:
  // Those of the account that a Pod's `spec` names. An account that cannot be read has none.
  const std::vector<std::string>& Of(const std::string& ns, const doc::Value& spec,
                                     kube::ApiClient& api);

 private:
  // By namespace and account.
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> secrets_;
};

}  // namespace nodefit::reports
