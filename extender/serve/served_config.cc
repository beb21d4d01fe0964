#include "extender/serve/served_config.h"

#include <map>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "extender/config/load.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::serve {
namespace {

// The chart's other ConfigMap holds a config.yaml too, which is the scheduler's.
bool HoldsOurConfig(const doc::Value& config_map) {
  const auto parsed = doc::ParseDocument(config_map["data"]["config.yaml"].text(), "");
  return parsed.ok() && (*parsed)["kind"].text() == "Config";
}

absl::StatusOr<doc::Value> FindConfigMap(kube::ApiClient& api, const std::string& ns,
                                         const std::string& name) {
  if (ns.empty()) return absl::InvalidArgumentError("expected NAMESPACE or NAMESPACE/NAME");
  if (!name.empty()) return api.Get(kube::CorePath(ns, "configmaps", name));
  std::map<std::string, doc::Value> found;
  NODEFIT_RETURN_IF_ERROR(
      api.List(kube::WithQuery(kube::CorePath(ns, "configmaps"), "labelSelector",
                               "app.kubernetes.io/name=nodefit"),
               [&](const doc::Value& each) {
                 if (HoldsOurConfig(each)) found[each["metadata"]["name"].text()] = each;
               }));
  if (found.size() == 1) return found.begin()->second;
  if (found.empty())
    return absl::NotFoundError("nodefit's chart is not installed in the namespace " + Quoted(ns));
  return absl::InvalidArgumentError(
      absl::StrCat("the namespace has several releases; give one of ",
                   absl::StrJoin(found, ", ", [&](std::string* out, const auto& each) {
                     absl::StrAppend(out, Printable(ns), "/", Printable(each.first));
                   })));
}

}  // namespace

absl::StatusOr<config::ConfigPtr> ReadServedConfig(kube::ApiClient& api, const std::string& where,
                                                   const config::Config& own) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(where, absl::MaxSplits('/', 1));
  const auto& [ns, name] = parts;
  const absl::StatusOr<doc::Value> found = FindConfigMap(api, ns, name);
  if (!found.ok()) return doc::WithContext("--served-config", found.status());
  NODEFIT_ASSIGN_OR_RETURN(
      const config::ConfigPtr served,
      config::ParseServed(
          (*found)["data"],
          Printable(absl::StrCat("ConfigMap ", ns, "/", (*found)["metadata"]["name"].text()))));
  auto config = std::make_shared<config::Config>(*served);
  config->registries = own.registries;
  config->lookups = own.lookups;
  // Where these are not given, `serve` uses the namespace that it runs in.
  if (config->rollout.state_namespace.empty()) config->rollout.state_namespace = ns;
  if (config->steering.ns.empty()) config->steering.ns = ns;
  if (config->examiner.ns.empty()) config->examiner.ns = ns;
  return config;
}

}  // namespace nodefit::serve
