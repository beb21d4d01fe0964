#include "extender/cluster/index_metrics.h"

#include <map>
#include <set>

#include "matcher/features/names.h"

namespace nodefit::cluster {
namespace {

struct GroupCounts {
  double nodes = 0;
  double reporting = 0;
  double stale = 0;
  std::set<const matcher::Feature*> feature_sets;
};

}  // namespace

void ReportIndexMetrics(const View& view, size_t distinct_features,
                        const metrics::Registry::Report& report) {
  double unpublished = 0;
  std::map<std::pair<absl::string_view, absl::string_view>, GroupCounts> groups;
  matcher::ForEachSlot(view.index->Occupied(), [&](matcher::Slot slot) {
    const matcher::Node& node = view.index->node(slot);
    unpublished += node.published ? 0 : 1;
    GroupCounts& group = groups[{PoolOf(node), KubeletMinorOf(node)}];
    ++group.nodes;
    const matcher::Feature* declared = node.features.Find(matcher::kDeclaredFeatures);
    if (declared->flags().size() == 0) return;
    ++group.reporting;
    group.stale += HasTrustFlag(node, "stale") ? 1 : 0;
    group.feature_sets.insert(declared);
  });

  report({"nodefit_index_synced", "1 once Nodes and NodeFeatures have been listed."}, {},
         view.synced ? 1 : 0);
  report({"nodefit_index_nodes", "Nodes in the index."}, {}, view.index->node_count());
  report({"nodefit_index_features", "Distinct features that the nodes share."}, {},
         distinct_features);
  report({"nodefit_nodes_without_features", "Nodes whose NFD features count as unpublished."}, {},
         unpublished);
  report({"nodefit_nfd_installed", "0 while the NodeFeature CRD is missing."}, {},
         view.nfd_installed ? 1 : 0);
  report({"nodefit_profiles", "ImageProfiles."}, {}, view.profiles->size());
  report(
      {"nodefit_profiles_listed", "0 while ImageProfiles cannot be listed, as without their CRD."},
      {}, view.profiles->listing == Listing::kDone ? 1 : 0);
  report({"nodefit_fleet_mixed", "1 if the nodes differ in something that a profile can ask."}, {},
         view.machines->mixed() ? 1 : 0);
  report({"nodefit_config_info", "Always 1; the labels describe the config in force."},
         {{"fingerprint", view.config->fingerprint},
          {"mode", view.config->mode == config::Mode::kAudit ? "Audit" : "Enforce"}},
         1);
  for (const auto& [key, group] : groups) {
    const metrics::Labels labels = {{"pool", std::string(key.first)},
                                    {"kubelet_minor", std::string(key.second)}};
    report({"nodefit_pool_nodes", "Nodes."}, labels, group.nodes);
    report({"nodefit_pool_reporting_nodes", "Nodes that declare some feature."}, labels,
           group.reporting);
    report({"nodefit_pool_stale_nodes", "Declaring nodes whose heartbeat is too old."}, labels,
           group.stale);
    report({"nodefit_pool_feature_sets", "Distinct sets of declared features."}, labels,
           group.feature_sets.size());
  }
}

}  // namespace nodefit::cluster
