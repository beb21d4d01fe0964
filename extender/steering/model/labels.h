#pragma once

// Which of steering's labels a node should have, and the call that makes it so.

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "extender/cluster/view.h"
#include "extender/io/kube/api_client.h"
#include "extender/steering/model/state.h"
#include "matcher/index/verdicts.h"

namespace nodefit::steering {

// Nothing if the node is in no forecast pool.
std::optional<NodeKind> ForecastKindOf(const matcher::Node& node, const config::Config& config);

// From 0 to 10: the value of the label of a node that fits.
int ScoreOf(const matcher::Outcome& outcome, matcher::Strength strength);

// A saved need, with its verdict on every node.
struct JudgedNeed {
  const SavedNeed* saved;
  std::shared_ptr<const matcher::VerdictTable> verdicts;
};

struct NodeChange {
  bool empty() const { return labels.empty() && !lifts_taint; }
  // Whether a Pod could be misplaced, or a new node stands idle, until it is made.
  bool IsUrgent() const;
  bool operator==(const NodeChange& other) const = default;

  std::string node_uid;
  std::map<std::string, std::optional<std::string>> labels;  // No value removes the label.
  bool lifts_taint = false;
};

// When a node loses its startup taint even if NFD has not described it, by the wall clock.
absl::Time FeatureDeadlineOf(const matcher::Node& node, const config::Config& config);

// What the node in `slot` lacks. One with the startup taint is left alone until NFD has described
// it, or its deadline has come by `now`. REQUIRES: the verdicts are of view.index.
NodeChange ChangeFor(matcher::Slot slot, const std::vector<JudgedNeed>& needs,
                     const cluster::View& view, absl::Time now);

// Makes the change in one patch. It fails if the Node has since been replaced by another.
absl::Status ChangeNode(kube::ApiClient& api, const std::string& name, const NodeChange& change,
                        const std::atomic<bool>* cancelled = nullptr);

}  // namespace nodefit::steering
