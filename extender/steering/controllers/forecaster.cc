#include "extender/steering/controllers/forecaster.h"

#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "extender/cluster/steering_marks.h"
#include "extender/io/system/log.h"
#include "extender/steering/model/config_maps.h"
#include "extender/steering/model/labels.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/json.h"
#include "matcher/features/feature_json.h"

namespace nodefit::steering {
namespace {

// A node that is rebooting says less of its kind than an older one.
bool IsNewer(const matcher::Node& a, const matcher::Node& b) {
  return std::tuple(a.published, cluster::CreationTimeOf(a), a.name) >
         std::tuple(b.published, cluster::CreationTimeOf(b), b.name);
}

// The node without what is only of the moment, and as trusted as a new one is.
matcher::Node AsSample(const matcher::Node& node, const matcher::FeaturePool& pool) {
  std::vector<matcher::FeaturePtr> parts = {pool.Intern(
      {.name = std::string(matcher::kTrustFeature), .flags = matcher::ElementList{{"ready", ""}}})};
  for (const matcher::FeaturePtr& feature : node.features.features()) {
    if (cluster::IsLastingFeature(feature->name())) parts.push_back(feature);
  }
  return {node.name, matcher::FeatureSet::Merge(std::move(parts), pool), /*published=*/true};
}

// Features of different pools are never the same objects.
bool HaveSameFeatures(const matcher::Node& a, const matcher::Node& b) {
  return doc::ToJson(matcher::FeaturesToValue(a.features)) ==
         doc::ToJson(matcher::FeaturesToValue(b.features));
}

}  // namespace

void Forecaster::Update(const cluster::View& view, const State& state,
                        absl::FunctionRef<bool(const std::string& node)> is_outdated) {
  const config::Config& config = *view.config;
  const absl::Time now = context_.clock.WallTime();
  std::map<NodeKind, const matcher::Node*> newest;
  std::set<std::string> unlabelled_pools;
  matcher::ForEachSlot(view.index->Occupied(), [&](matcher::Slot slot) {
    const matcher::Node& node = view.index->node(slot);
    const std::optional<NodeKind> kind = ForecastKindOf(node, config);
    if (!kind) return;
    if (is_outdated(node.name)) unlabelled_pools.insert(kind->pool);
    // Karpenter must learn too that a kind of node is never described.
    if (kind->is_karpenters() ? AwaitsFeatures(node, view, now)
                              : !node.published && view.nfd_installed) {
      return;
    }
    const matcher::Node*& best = newest[*kind];
    if (best == nullptr || IsNewer(node, *best)) best = &node;
  });
  std::erase_if(compared_, [&](const auto& each) { return !newest.contains(each.first); });
  DropUnwanted(newest, state, config);
  size_t samples = state.forecasts().size();
  for (const auto& [kind, node] : newest) {
    if (!state.forecasts().contains(kind)) {
      // A forecast admits each node of the pool that is not labelled unfit, so those labels come
      // first.
      if (!kind.is_karpenters() && unlabelled_pools.contains(kind.pool)) continue;
      if (++samples > kMaxSamples) {
        if (compared_.try_emplace(kind).second) context_.metrics.samples_left_out.Increment();
        continue;
      }
    }
    if (!state.unreadable.contains(ConfigMapName(kind))) Save(kind, *node, state);
  }
}

// A NodePool's machine image may have changed since, so an old sample must not rule a type out for
// ever. One of a forecast pool is kept.
void Forecaster::DropUnwanted(const std::map<NodeKind, const matcher::Node*>& newest,
                              const State& state, const config::Config& config) {
  for (const auto& [kind, forecast] : state.forecasts()) {
    const Sample& sample = *forecast.sample;
    const absl::Duration age = context_.clock.WallTime() -
                               ParseTimestamp(sample.node_created).value_or(absl::InfinitePast());
    if (config.steering.forecast_pools.contains(kind.pool) ||
        (kind.is_karpenters() && (newest.contains(kind) || age < absl::Hours(24)))) {
      continue;
    }
    context_.store.Write(
        DeleteCall(context_.store.ns(), ConfigMapName(kind), sample.resource_version));
  }
}

void Forecaster::Save(const NodeKind& kind, const matcher::Node& newest, const State& state) {
  const auto saved = state.forecasts().find(kind);
  const Sample* old = saved != state.forecasts().end() ? saved->second.sample.get() : nullptr;
  const Sample sample{kind, AsSample(newest, pool_), std::string(cluster::UidOf(newest)),
                      std::string(cluster::CreationTimeOf(newest)),
                      old != nullptr ? old->resource_version : ""};
  Compared& compared = compared_[kind];
  if (compared.is_settled && compared.node == sample.node &&
      compared.saved_version == sample.resource_version)
    return;
  const bool is_first_look = compared.node.name != newest.name;
  compared = {sample.node, sample.resource_version,
              old != nullptr && old->node_uid == sample.node_uid &&
                  HaveSameFeatures(old->node, sample.node)};
  if (compared.is_settled) return;
  if (is_first_look && old != nullptr && old->node_uid != sample.node_uid &&
      old->node_created <= sample.node_created) {
    ReportIfWrong(sample, saved->second, state);
  }
  const absl::StatusOr<doc::Value> object = ToConfigMap(sample);
  if (object.ok()) return context_.store.Write(SaveCall(context_.store.ns(), *object));
  compared.is_settled = true;
  context_.metrics.samples_left_out.Increment();
  Log(LogLevel::kWarning, "cannot save a node as its pool's sample",
      {{"node", newest.name}, {"error", object.status().message()}});
}

void Forecaster::ReportIfWrong(const Sample& newest, const State::Forecast& forecast,
                               const State& state) {
  for (const std::string& hash : forecast.meets) {
    const matcher::Need& need = state.Find(hash)->need;
    if (need.strength != matcher::Strength::kRequired) continue;
    const matcher::Outcome outcome = newest.Evaluate(*need.check);
    if (outcome.fits || !matcher::IsKnownMismatch(outcome.reason)) continue;
    context_.metrics.wrong_forecasts.Increment();
    return Log(LogLevel::kWarning, "a new node lacks what its pool was expected to have",
               {{"node", newest.node.name},
                {"pool", newest.kind.pool},
                {"need", hash},
                {"reason", outcome.text}});
  }
}

}  // namespace nodefit::steering
