#include "extender/cli/rollout/session.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/features/names.h"

namespace nodefit::reports {

absl::StatusOr<RolloutSession> RolloutSession::Open(const RolloutSessionOptions& options) {
  NODEFIT_ASSIGN_OR_RETURN(
      std::unique_ptr<serve::Runtime> runtime,
      serve::Runtime::Open(options.runtime, serve::Runtime::Cluster::kReadOnce));
  cluster::ViewPtr view = runtime->source().views().Latest();
  config::Config config = *view->config;
  if (config.rollout.state_namespace.empty()) config.rollout.state_namespace = options.ns;
  rollout::StateStore store(*runtime->api(), config);
  return RolloutSession{std::move(runtime), std::move(view), std::move(store)};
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
        "unknown pool ", Quoted(pool), "; ",
        known.empty() ? "the cluster has no nodes"
                      : Suggest(pool, std::vector<absl::string_view>(known.begin(), known.end()))));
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
  return absl::InvalidArgumentError(
      absl::StrCat("unknown feature ", Quoted(feature), "; ", Suggest(feature, catalog.Names())));
}

}  // namespace nodefit::reports
