#include "extender/steering/model/demand.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "extender/cluster/steering_marks.h"

namespace nodefit::steering {
namespace {

using matcher::Platform;

// Nothing if no image has its platform checked.
std::optional<std::set<Platform>> CommonPlatforms(const decision::PodNeeds& needs,
                                                  const config::Config& config) {
  std::optional<std::set<Platform>> common;
  for (const decision::PodImage& image : needs.images) {
    const matcher::ImageNeedsPtr& known = image.state.needs;
    if (!config.check_platform || known == nullptr || known->platforms.empty()) continue;
    if (!common) {
      common.emplace();
      // A 64-bit node may run a 32-bit build.
      for (const Platform& each : known->platforms)
        common->insert({each, {each.os, "amd64"}, {each.os, "arm64"}});
    }
    std::erase_if(*common, [&](const Platform& each) { return !known->RunsOn(each); });
  }
  return common;
}

Expression OneOf(std::string key, const std::set<std::string>& values) {
  return {std::move(key), "In", {values.begin(), values.end()}};
}

Expressions PlatformExpressions(const Demand& demand) {
  if (!demand.platforms || demand.platforms->empty()) return {};
  std::set<std::string> systems;
  std::set<std::string> architectures;
  for (const Platform& each : *demand.platforms) {
    systems.insert(each.os);
    architectures.insert(each.architecture);
  }
  return {OneOf("kubernetes.io/os", systems), OneOf("kubernetes.io/arch", architectures)};
}

// What shares one alternative: all pools under one label, or one pool of Karpenter's.
std::pair<std::string, std::string> GroupOf(const NodeKind& kind) {
  return {kind.pool_label, kind.pool_label == kKarpenterPoolLabel ? kind.pool : ""};
}

// For each group with a sample that fits, the expressions that select such nodes.
std::vector<Expressions> ForecastSelectors(const Demand& demand,
                                           const std::set<std::string>& required,
                                           const State& state, const config::Config& config) {
  std::map<std::pair<std::string, std::string>, std::set<std::string>> fitting;
  for (const auto& [kind, forecast] : state.forecasts()) {
    const bool fits = config.PoolMode(kind.pool) == config::Mode::kAudit ||
                      std::includes(forecast.meets.begin(), forecast.meets.end(), required.begin(),
                                    required.end());
    if (!fits || !config.steering.forecast_pools.contains(kind.pool) ||
        (demand.platforms && !demand.platforms->contains(forecast.sample->platform()))) {
      continue;
    }
    fitting[GroupOf(kind)].insert(kind.pool_label == kKarpenterPoolLabel ? kind.instance_type
                                                                         : kind.pool);
  }
  std::vector<Expressions> selectors;
  selectors.reserve(fitting.size());
  for (const auto& [group, names] : fitting) {
    const auto& [label, pool] = group;
    selectors.push_back(pool.empty()
                            ? Expressions{OneOf(label, names)}
                            : Expressions{OneOf(label, {pool}), OneOf(kInstanceTypeLabel, names)});
  }
  return selectors;
}

std::vector<Additions::Preference> PreferencesFor(const Demand& demand, const State& state) {
  std::vector<Additions::Preference> preferences;
  for (const auto& [key, need] : demand.labelled) {
    const std::string& hash = state.Current(key)->hash;
    const std::set<int>& scores = state.Current(key)->scores;
    // Where all nodes that are left have one score, a preference would only cost the scheduler
    // time.
    if (need.strength != matcher::Strength::kPreferred && scores.size() < 2) continue;
    for (const int score : scores) {
      if (score > 0)
        preferences.push_back(
            {10 * score, OneOf(absl::StrCat(cluster::kFitPrefix, hash), {absl::StrCat(score)})});
    }
  }
  return preferences;
}

// Each namespace would need a label of its own on every node, which is not worth it for a need that
// all of them meet.
bool IsWorthPresuming(size_t need, const decision::Decision& decision, const cluster::View& view,
                      const State& state) {
  if (!decision.IsInForce(need)) return false;
  const matcher::Check& check = *decision.needs().needs[need].check;
  return !view.synced || decision.meeting(need) != view.index->Occupied() ||
         std::any_of(state.forecasts().begin(), state.forecasts().end(),
                     [&](const auto& each) { return !each.second.sample->Evaluate(check).fits; });
}

}  // namespace

Demand Demand::Of(const std::string& ns, const decision::PodNeeds& needs, const cluster::View& view,
                  const State& state, decision::Decider& decider) {
  Demand demand{.platforms = CommonPlatforms(needs, *view.config)};
  bool platforms_take_labels = false;
  if (demand.platforms) {
    matcher::PlatformSet present = view.platforms;
    for (const auto& [kind, forecast] : state.forecasts()) present.Add(forecast.sample->platform());
    // Two expressions admit every pair of one of their systems and one of their architectures.
    matcher::PlatformSet allowed;
    matcher::PlatformSet admitted;
    for (const Platform& each : *demand.platforms) {
      allowed.Add(each);
      for (const Platform& other : *demand.platforms) admitted.Add({each.os, other.architecture});
    }
    demand.rules_out_a_platform = !view.synced || !(present - allowed).empty();
    platforms_take_labels = demand.platforms->empty() || !(present & (admitted - allowed)).empty();
  }
  std::optional<decision::Decision> decision;
  for (size_t i = 0; i < needs.needs.size(); ++i) {
    const matcher::Need& need = needs.needs[i];
    if (need.origin == matcher::Origin::kPlatform && !platforms_take_labels) continue;
    if (need.strength == matcher::Strength::kPresumed) {
      if (!decision) decision = decider.Decide(ns, needs, view);
      if (!IsWorthPresuming(i, *decision, view, state)) continue;
    }
    demand.labelled.try_emplace(KeyOf(need, ns), need);
  }
  return demand;
}

bool Demand::IsReadyIn(const State& state) const {
  return std::all_of(labelled.begin(), labelled.end(), [&](const auto& each) {
    const SavedNeed* saved = state.Current(each.first);
    return saved != nullptr && saved->phase == Phase::kReady;
  });
}

Additions AdditionsFor(const Demand& demand, const State& state, const config::Config& config,
                       bool with_forecasts) {
  std::set<std::string> required;
  for (const auto& [key, need] : demand.labelled) {
    if (need.strength != matcher::Strength::kPreferred) required.insert(state.Current(key)->hash);
  }
  Additions additions{.preferences = PreferencesFor(demand, state)};
  Expressions live = PlatformExpressions(demand);
  if (required.empty()) {
    if (demand.rules_out_a_platform && !live.empty()) additions.alternatives = {live};
    return additions;
  }
  // Karpenter stamps a new node with a value for each key that a term tests with Exists or NotIn,
  // which would forge a verdict. DoesNotExist is safe.
  Expressions not_unfit = live;
  for (const std::string& hash : required) {
    live.push_back({absl::StrCat(cluster::kFitPrefix, hash), "Exists"});
    not_unfit.push_back({absl::StrCat(cluster::kUnfitPrefix, hash), "DoesNotExist"});
  }
  additions.alternatives = {live};
  if (!with_forecasts) return additions;
  for (const Expressions& selector : ForecastSelectors(demand, required, state, config)) {
    Expressions& alternative = additions.alternatives.emplace_back(not_unfit);
    alternative.insert(alternative.end(), selector.begin(), selector.end());
    // Karpenter gives up required terms before preferences, so it would try only the last pool.
    if (selector[0].key == kKarpenterPoolLabel) additions.preferences.clear();
  }
  return additions;
}

size_t MostAlternatives(const State& state, const config::Config& config) {
  std::set<std::pair<std::string, std::string>> groups;
  for (const auto& [kind, forecast] : state.forecasts()) {
    if (config.steering.forecast_pools.contains(kind.pool)) groups.insert(GroupOf(kind));
  }
  return 1 + groups.size();
}

}  // namespace nodefit::steering
