#include "extender/steering/model/growth.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cluster/autoscalers.h"
#include "extender/cluster/steering_marks.h"

namespace nodefit::steering {
namespace {

// A pool in which this many instance types have failed, and none has fitted, is not tried further.
constexpr size_t kMaxTrialsOfPool = 8;

// Whether the sample passes those of the expressions that test its platform or kind.
bool Admit(const Expressions& expressions, const Sample& sample) {
  const matcher::Platform platform = sample.platform();
  const std::map<absl::string_view, absl::string_view> labels = {
      {kOsLabel, platform.os},
      {kArchitectureLabel, platform.architecture},
      {cluster::kKarpenterPoolLabel, sample.kind.pool},
      {cluster::kInstanceTypeLabel, sample.kind.instance_type}};
  return std::ranges::all_of(expressions, [&](const Expression& each) {
    return !labels.contains(each.key) || each.Holds(labels.at(each.key));
  });
}

// One that a crash has confirmed does not.
bool MayLapse(const SavedNeed& saved) {
  return saved.need.strength == matcher::Strength::kPresumed &&
         saved.need.check->ToValue()["kind"].text() != "lesson";
}

}  // namespace

Autoscalers Autoscalers::Of(const cluster::View& view, const State& state) {
  const auto is_karpenters = [](const auto& each) { return each.first.is_karpenters(); };
  return {view.has_node_pools || std::ranges::any_of(state.forecasts(), is_karpenters),
          view.config->steering.cluster_autoscaler.value_or(view.has_autoscaler_status)};
}

Growth::Growth(std::set<std::string> hashes, Expressions platform, const State& state,
               const config::Config& config)
    : state_(state), config_(config), hashes_(std::move(hashes)), platform_(std::move(platform)) {
  SortSamples();
  // What a Pod rules out stays so after a lapse. That must not leave it with nothing to launch.
  const bool has_unfit = std::ranges::any_of(unfit_, &NodeKind::is_karpenters);
  if (!has_unfit || std::ranges::any_of(fit_, &NodeKind::is_karpenters)) return;
  std::erase_if(hashes_, [&](const std::string& hash) { return MayLapse(*state.Find(hash)); });
  SortSamples();
}

std::optional<Growth> Growth::Of(const SteeredPod& pod, const State& state,
                                 const config::Config& config) {
  if (!pod.added || pod.added->empty()) return std::nullopt;
  std::set<std::string> hashes;
  Expressions platform;
  for (const Expression& each : pod.added->back()) {
    if (each.key == kOsLabel || each.key == kArchitectureLabel) platform.push_back(each);
    const std::string hash(cluster::HashInLabel(each.key));
    if (!absl::StartsWith(each.key, cluster::kUnfitPrefix) || !cluster::IsHash(hash)) continue;
    const SavedNeed* saved = state.Find(hash);
    if (saved == nullptr || saved->lapsed) return std::nullopt;
    hashes.insert(hash);
  }
  return Growth(std::move(hashes), std::move(platform), state, config);
}

void Growth::SortSamples() {
  fit_ = unfit_ = {};
  for (const auto& [kind, forecast] : state_.forecasts()) {
    if (!Admit(platform_, *forecast.sample)) continue;
    const bool fits = config_.PoolMode(kind.pool) == config::Mode::kAudit ||
                      std::ranges::includes(forecast.meets, hashes_);
    (fits ? fit_ : unfit_).push_back(kind);
  }
}

std::string Growth::WhatHasChangedFor(const SteeredPod& pod) const {
  const auto name = [](const NodeKind& kind) {
    return absl::StrCat("The instance type ", kind.instance_type, " of the NodePool ", kind.pool);
  };
  for (const NodeKind& kind : unfit_) {
    if (kind.is_karpenters() && pod.affinity.Allows(state_.forecasts().at(kind).sample->node))
      return name(kind) + " has turned out not to fit.";
  }
  const Expressions limits = NotUnfitForKarpenter();
  for (const NodeKind& kind : fit_) {
    const Sample& sample = *state_.forecasts().at(kind).sample;
    if (kind.is_karpenters() && !Admit(pod.added->back(), sample) && Admit(limits, sample))
      return name(kind) + " was ruled out, but fits now.";
  }
  return "";
}

Expressions Growth::PoolsByLabel(const std::vector<NodeKind>& kinds, const char* op) const {
  std::map<std::string, std::vector<std::string>> pools;
  for (const NodeKind& kind : kinds) {
    if (!kind.is_karpenters() && config_.steering.forecast_pools.contains(kind.pool))
      pools[kind.pool_label].push_back(kind.pool);
  }
  Expressions expressions;
  for (const auto& [label, names] : pools) expressions.push_back({label, op, names});
  return expressions;
}

Expressions Growth::FittingPools() const { return PoolsByLabel(fit_, "In"); }
Expressions Growth::NotUnfitPools() const { return PoolsByLabel(unfit_, "NotIn"); }

Expressions Growth::NotUnfitForKarpenter() const {
  std::set<std::string> fit_pools;
  std::set<std::string> fit_types;
  for (const NodeKind& kind : fit_) {
    if (!kind.is_karpenters()) continue;
    fit_pools.insert(kind.pool);
    fit_types.insert(kind.instance_type);
  }
  std::map<std::string, std::vector<std::string>> unfit_types_by_pool;
  for (const NodeKind& kind : unfit_) {
    if (kind.is_karpenters()) unfit_types_by_pool[kind.pool].push_back(kind.instance_type);
  }
  std::vector<std::string> pools;
  std::set<std::string> types;
  for (const auto& [pool, unfit] : unfit_types_by_pool) {
    // If a type fits in another pool, what is lacking comes with the pool's machine image.
    const auto blames_pool = [&](const std::string& type) {
      return type.empty() || fit_types.contains(type);
    };
    if (!fit_pools.contains(pool) &&
        (unfit.size() >= kMaxTrialsOfPool || std::ranges::any_of(unfit, blames_pool))) {
      pools.push_back(pool);
    } else {
      types.insert(unfit.begin(), unfit.end());
    }
  }
  // Karpenter knows both labels, so NotIn does not have it make up a value.
  Expressions expressions;
  if (!pools.empty()) expressions.push_back({cluster::kKarpenterPoolLabel, "NotIn", pools});
  if (!types.empty())
    expressions.push_back({cluster::kInstanceTypeLabel, "NotIn", {types.begin(), types.end()}});
  return expressions;
}

size_t MostAlternatives(const cluster::View& view, const State& state) {
  std::set<std::string> labels;
  for (const auto& [kind, forecast] : state.forecasts()) {
    if (!kind.is_karpenters()) labels.insert(kind.pool_label);
  }
  return 1 + labels.size() + (Autoscalers::Of(view, state).any() ? 1 : 0);
}

}  // namespace nodefit::steering
