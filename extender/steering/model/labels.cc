#include "extender/steering/model/labels.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/autoscalers.h"
#include "extender/cluster/objects.h"
#include "extender/cluster/steering_marks.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/timestamp.h"
#include "matcher/features/names.h"

namespace nodefit::steering {
namespace {

// The value of the label on a node that passes only because its pool is in Audit mode.
constexpr const char* kAudited = "audit";
// The same for one that passes only because a presumed need has lapsed.
constexpr const char* kLapsed = "lapsed";

bool MayLiftTaint(matcher::Slot slot, const std::vector<JudgedNeed>& needs,
                  const cluster::View& view, absl::Time now) {
  const matcher::Node& node = view.index->node(slot);
  if (now >= FeatureDeadlineOf(node, *view.config)) return true;
  const auto is_pending = [slot](const JudgedNeed& each) {
    return matcher::Contains(each.verdicts->pending(), slot);
  };
  return !AwaitsFeatures(node, view, now) && std::ranges::none_of(needs, is_pending);
}

// Collects the differences from the labels that one node has.
class LabelEditor {
 public:
  LabelEditor(const matcher::Node& node, NodeChange& change)
      : present_(node.features.Find(cluster::kSteeringLabelsFeature)), change_(change) {
    cluster::ForEachSteeringLabel(node, [this](absl::string_view key) {
      if (!absl::EndsWith(key, cluster::HashInLabel(key))) of_later_generations_.push_back(key);
    });
  }

  std::optional<absl::string_view> Get(const std::string& key) const {
    const std::optional<size_t> index =
        present_ != nullptr ? present_->attributes().IndexOf(key) : std::nullopt;
    return index ? std::optional(present_->attributes().value(*index)) : std::nullopt;
  }

  void Set(const std::string& key, std::optional<std::string> value) {
    if (Get(key) != value) change_.labels[key] = std::move(value);
  }

  // Leaves the need's unfit label of that generation, and no other.
  void SetUnfit(const std::string& hash, std::optional<int> generation) {
    const std::string wanted = generation ? cluster::UnfitLabel(hash, *generation) : "";
    if (generation != 0) Set(cluster::UnfitLabel(hash), std::nullopt);
    for (const absl::string_view key : of_later_generations_) {
      if (key != wanted && cluster::HashInLabel(key) == hash) Set(std::string(key), std::nullopt);
    }
    if (generation) Set(wanted, "true");
    if (generation && *generation > 0) change_.generations[hash] = *generation;
  }

 private:
  const matcher::Feature* present_;
  std::vector<absl::string_view> of_later_generations_;
  NodeChange& change_;
};

}  // namespace

std::optional<NodeKind> ForecastKindOf(const matcher::Node& node, const config::Config& config) {
  const matcher::Feature::Elements labels = node.features.Find(matcher::kNodeLabels)->attributes();
  if (const absl::string_view pool = cluster::KarpenterPoolOf(node); !pool.empty()) {
    return NodeKind{cluster::kKarpenterPoolLabel, std::string(pool),
                    std::string(labels.Get(cluster::kInstanceTypeLabel))};
  }
  if (config.steering.forecast_pools.empty()) return std::nullopt;
  for (const std::string& label : config.rollout.pool_labels) {
    const std::string pool(labels.Get(label));
    if (config.steering.forecast_pools.contains(pool)) return NodeKind{label, pool};
  }
  return std::nullopt;
}

bool HasLabels(const matcher::Node& node, const std::set<std::string>& steering_labels) {
  return std::ranges::all_of(steering_labels, [&](const std::string& key) {
    return cluster::HasSteeringLabel(node, key);
  });
}

absl::Time FeatureDeadlineOf(const matcher::Node& node, const config::Config& config) {
  return ParseTimestamp(cluster::CreationTimeOf(node)).value_or(absl::InfinitePast()) +
         config.steering.feature_timeout;
}

bool AwaitsFeatures(const matcher::Node& node, const cluster::View& view, absl::Time now) {
  return !node.published && view.nfd_installed && now < FeatureDeadlineOf(node, *view.config);
}

int ScoreOf(const matcher::Outcome& outcome, matcher::Strength strength) {
  if (outcome.preference >= 0) return static_cast<int>(std::lround(10 * outcome.preference));
  return strength == matcher::Strength::kPreferred ? 10 : 0;
}

bool NodeChange::IsUrgent() const {
  return lifts_taint || std::any_of(labels.begin(), labels.end(), [](const auto& label) {
           return absl::StartsWith(label.first, cluster::kFitPrefix) && !label.second;
         });
}

NodeChange ChangeFor(matcher::Slot slot, const std::vector<JudgedNeed>& needs,
                     const cluster::View& view, const Occasion& occasion) {
  const matcher::Node& node = view.index->node(slot);
  if (cluster::IsFargate(node)) return {};
  const bool is_starting = cluster::HasStartupTaint(node);
  if (is_starting && !MayLiftTaint(slot, needs, view, occasion.now)) return {};
  NodeChange change{.lifts_taint = is_starting || cluster::IsSettling(node)};
  // Were this one closed for a doubt, Karpenter would launch another, and then another.
  const bool is_launching =
      !cluster::KarpenterPoolOf(node).empty() && AwaitsFeatures(node, view, occasion.now);
  // Pending Pods may still have a forecast for a pool that is no longer listed.
  const bool is_forecast = is_starting || ForecastKindOf(node, *view.config).has_value();
  const bool audited = view.config->PoolMode(cluster::PoolOf(node)) == config::Mode::kAudit;
  const matcher::Outcome unfinished{.reason = matcher::Reason::kEvaluating};

  LabelEditor labels(node, change);
  for (const auto& [saved, verdicts] : needs) {
    const std::string& hash = saved->hash;
    const std::string fit = absl::StrCat(cluster::kFitPrefix, hash);
    const matcher::Strength strength = saved->need.strength;
    const bool required = strength != matcher::Strength::kPreferred;
    const matcher::Outcome& outcome =
        matcher::Contains(verdicts->pending(), slot) ? unfinished : verdicts->outcome(slot);
    const bool is_mismatch = matcher::IsKnownMismatch(outcome.reason);
    std::optional<int> generation;  // Of its unfit label, if it is to have one.
    if (saved->phase == Phase::kDropping) {
      labels.Set(fit, std::nullopt);
    } else if (outcome.fits) {
      labels.Set(fit, absl::StrCat(ScoreOf(outcome, strength)));
    } else if (saved->lapsed) {
      if (!labels.Get(fit)) labels.Set(fit, kLapsed);
    } else if (audited && required) {
      if (is_mismatch || !labels.Get(fit)) labels.Set(fit, kAudited);
    } else if (is_mismatch || labels.Get(fit).value_or(kAudited) == kAudited) {
      // A restarted kubelet kills the Pods whose affinity fails, so a mere doubt removes no label.
      labels.Set(fit, std::nullopt);
      if (!required || !(saved->is_open || is_forecast) || (is_launching && !is_mismatch)) continue;
      generation = 0;
      while (occasion.is_spared(cluster::UnfitLabel(hash, *generation))) ++*generation;
    }
    labels.SetUnfit(hash, generation);
  }
  // The Pod for whose sake a node is spared may depend on the absence of this one too.
  if (!change.generations.empty()) {
    labels.Set(std::string(cluster::kSeenLabel), std::nullopt);
  } else if (occasion.marks_seen && !is_launching) {
    labels.Set(std::string(cluster::kSeenLabel), "true");
  }
  if (!change.empty()) change.node_uid = std::string(cluster::UidOf(node));
  return change;
}

absl::Status ChangeNode(kube::ApiClient& api, const std::string& name, const NodeChange& change,
                        const std::atomic<bool>* cancelled) {
  using doc::Value;
  const std::string path = absl::StrCat(cluster::kNodesPath, "/", net::Escape(name));
  Value labels = Value::Map();
  for (const auto& [key, value] : change.labels)
    labels.Add(key, value ? Value::String(*value) : Value());
  Value metadata = Value::Map().SetText("uid", change.node_uid).Set("labels", std::move(labels));
  Value patch = Value::Map();
  if (change.lifts_taint || change.adds_taint) {
    // A patch replaces the whole list of taints, so it must be of the version that was read.
    NODEFIT_ASSIGN_OR_RETURN(const Value node, api.Do({.path = path, .cancelled = cancelled}));
    const auto is_ours = [](const Value& taint) {
      return taint["key"].text() == cluster::kStartupTaint;
    };
    Value taints = Value::List();
    for (const Value& taint : node["spec"]["taints"].items()) {
      if (!change.lifts_taint || !is_ours(taint)) taints.Append(taint);
    }
    if (change.adds_taint && std::ranges::none_of(taints.items(), is_ours)) {
      taints.Append(Value::Map()
                        .SetText("key", cluster::kStartupTaint)
                        .SetText("value", cluster::kSettling)
                        .SetText("effect", "NoSchedule"));
    }
    metadata.Set("resourceVersion", node["metadata"]["resourceVersion"]);
    patch.Set("spec", Value::Map().Set("taints", std::move(taints)));
  }
  kube::Call call = kube::MergePatch(path, patch.Set("metadata", std::move(metadata)));
  call.cancelled = cancelled;
  return api.Do(call).status();
}

}  // namespace nodefit::steering
