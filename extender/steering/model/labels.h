#pragma once

// Which of steering's labels a node should have, and the call that makes it so.

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "extender/cluster/view.h"
#include "extender/io/kube/api_client.h"
#include "extender/steering/model/state.h"
#include "matcher/index/verdicts.h"

namespace nodefit::steering {

// Nothing if the node is in no forecast pool, and not Karpenter's.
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
  bool adds_taint = false;  // With the value cluster::kSettling.
  // The generations above zero of the node's unfit labels afterwards, by hash.
  std::map<std::string, int> generations;
};

bool HasLabels(const matcher::Node& node, const std::set<std::string>& steering_labels);

// When a new node is judged even if NFD has not described it, by the wall clock.
absl::Time FeatureDeadlineOf(const matcher::Node& node, const config::Config& config);

// Whether NFD may yet describe the node in time.
bool AwaitsFeatures(const matcher::Node& node, const cluster::View& view, absl::Time now);

// What a node's labels depend on, besides its verdicts.
struct Occasion {
  absl::Time now;  // By the wall clock.
  bool marks_seen = false;
  // Whether the node must not have that unfit label.
  std::function<bool(const std::string& label)> is_spared = [](const auto&) { return false; };
};

// What the node in `slot` lacks. One with the startup taint is left alone while it
// AwaitsFeatures(). REQUIRES: the verdicts are of view.index.
NodeChange ChangeFor(matcher::Slot slot, const std::vector<JudgedNeed>& needs,
                     const cluster::View& view, const Occasion& occasion);

// Makes the change in one patch. It fails if the Node has since been replaced by another.
absl::Status ChangeNode(kube::ApiClient& api, const std::string& name, const NodeChange& change,
                        const std::atomic<bool>* cancelled = nullptr);

}  // namespace nodefit::steering
