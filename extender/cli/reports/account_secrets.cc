#include "extender/cli/reports/account_secrets.h"

#include "extender/decision/pods/pod.h"

namespace nodefit::reports {

const std::vector<std::string>& AccountSecrets::Of(const std::string& ns, const doc::Value& spec,
                                                   kube::ApiClient& api) {
  std::string name = spec["serviceAccountName"].text();
  if (name.empty()) name = spec["serviceAccount"].text();  // The deprecated spelling.
  if (name.empty()) name = "default";
  const auto [entry, is_new] = secrets_.try_emplace({ns, name});
  std::vector<std::string>& secrets = entry->second;
  if (is_new) {
    const doc::Value account =
        api.Get(kube::CorePath(ns, "serviceaccounts", name)).value_or(doc::Value());
    for (const doc::Value& each : account["imagePullSecrets"].items()) {
      if (!each["name"].text().empty() && secrets.size() < decision::Pod::kMaxPullSecrets) {
        secrets.push_back(each["name"].text());
      }
    }
  }
  return secrets;
}

}  // namespace nodefit::reports
