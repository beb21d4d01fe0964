#include "extender/rollout/session.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "matcher/doc/status_macros.h"
#include "matcher/doc/text.h"
#include "matcher/features/names.h"

namespace nodefit::rollout {

absl::StatusOr<Session> Session::Open(const SessionOptions& options) {
  NODEFIT_ASSIGN_OR_RETURN(std::unique_ptr<service::Core> core,
                           service::Core::Open(options.core, service::Core::Cluster::kReadOnce));
  cluster::ViewPtr view = core->source().views().Latest();
  config::Config config = *view->config;
  if (config.rollout.state_namespace.empty()) config.rollout.state_namespace = options.ns;
  StateStore store(*core->api(), config);
  return Session{std::move(core), std::move(view), std::move(store)};
}

std::vector<std::string> PoolNames(const matcher::Snapshot& index) {
  std::set<std::string> names;
  matcher::ForEachSlot(index.Occupied(), [&](matcher::Slot slot) {
    names.emplace(cluster::PoolOf(index.node(slot)));
  });
  return {names.begin(), names.end()};
}

bool Selects(const std::vector<std::string>& pools, absl::string_view pool) {
  return pools.empty() || std::find(pools.begin(), pools.end(), pool) != pools.end();
}

bool Declares(const matcher::Node& node, absl::string_view feature) {
  return node.features.Find(matcher::kDeclaredFeatures)->flags().IndexOf(feature).has_value();
}

absl::Status CheckPools(const std::vector<std::string>& pools, const cluster::View& view) {
  const std::vector<std::string> known = PoolNames(*view.index);
  for (const std::string& pool : pools) {
    if (std::binary_search(known.begin(), known.end(), pool)) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "unknown pool ", doc::Quoted(pool), "; ",
        known.empty()
            ? "the cluster has no nodes"
            : doc::Suggest(pool, std::vector<absl::string_view>(known.begin(), known.end()))));
  }
  return absl::OkStatus();
}

absl::Status CheckFeature(const std::string& feature, const cluster::View& view) {
  const matcher::DeclaredCatalog& catalog = view.config->declared.catalog;
  if (catalog.Find(feature) != nullptr) return absl::OkStatus();
  // A spec may ask for any name that nodes declare.
  bool declared = false;
  matcher::ForEachSlot(view.index->Occupied(), [&](matcher::Slot slot) {
    declared |= Declares(view.index->node(slot), feature);
  });
  if (declared) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("unknown feature ", doc::Quoted(feature), "; ",
                                                 doc::Suggest(feature, catalog.Names())));
}

}  // namespace nodefit::rollout
