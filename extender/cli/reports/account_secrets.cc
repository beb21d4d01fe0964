#include "extender/cli/reports/account_secrets.h"

namespace nodefit::reports {

void AccountSecrets::AddTo(decision::Pod& pod, const doc::Value& object, kube::ApiClient& api) {
  if (!pod.pull_secrets.empty()) return;
  std::string name = object["spec"]["serviceAccountName"].text();
  if (name.empty()) name = object["spec"]["serviceAccount"].text();  // The deprecated spelling.
  if (name.empty()) name = "default";
  const auto [entry, is_new] = secrets_.try_emplace({pod.ns, name});
  std::vector<std::string>& secrets = entry->second;
  if (is_new) {
    const doc::Value account =
        api.Get(kube::CorePath(pod.ns, "serviceaccounts", name)).value_or(doc::Value());
    for (const doc::Value& each : account["imagePullSecrets"].items()) {
      if (!each["name"].text().empty() && secrets.size() < decision::Pod::kMaxPullSecrets) {
        secrets.push_back(each["name"].text());
      }
    }
  }
  pod.pull_secrets = secrets;
}

}  // namespace nodefit::reports
