#include "extender/steering/model/demand.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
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
  return {OneOf(kOsLabel, systems), OneOf(kArchitectureLabel, architectures)};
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

// Labels on every node are not worth it for a need that all of them meet alike. One that the Pod
// states keeps it off the nodes yet to come too.
bool IsWorthALabel(size_t position, const decision::Decision& decision, const cluster::View& view,
                   const State& state) {
  const matcher::Need& need = decision.needs().needs[position];
  if (need.strength == matcher::Strength::kPresumed && !decision.IsInForce(position)) return false;
  if (need.strength == matcher::Strength::kPreferred && decision.has_scores()) return true;
  return !view.synced || decision.meeting(position) != view.index->Occupied() ||
         std::ranges::any_of(state.forecasts(), [&](const auto& each) {
           return !each.second.sample->Evaluate(*need.check).fits;
         });
}

std::set<std::string> RejectingHashes(const Demand& demand, const State& state) {
  std::set<std::string> hashes;
  for (const auto& [key, need] : demand.labelled) {
    if (need.strength != matcher::Strength::kPreferred) hashes.insert(state.Current(key)->hash);
  }
  return hashes;
}

Expressions Joined(Expressions first, const Expressions& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Expressions KnownToFit(const Demand& demand, const std::set<std::string>& hashes) {
  Expressions expressions = PlatformExpressions(demand);
  for (const std::string& hash : hashes)
    expressions.push_back({absl::StrCat(cluster::kFitPrefix, hash), "Exists"});
  return expressions;
}

// Karpenter stamps a new node with a value for each key of ours that a term tests with Exists or
// NotIn, which would forge a verdict. DoesNotExist is safe.
Expressions NotKnownToFail(const Demand& demand, const std::set<std::string>& hashes,
                           const State& state) {
  constexpr size_t kMaxGenerations = 8;
  Expressions expressions = PlatformExpressions(demand);
  for (const std::string& hash : hashes) {
    expressions.push_back({cluster::UnfitLabel(hash), "DoesNotExist"});
    const std::set<int>& generations = state.Find(hash)->generations;
    size_t left = generations.size();
    for (const int generation : generations) {
      if (left-- <= kMaxGenerations)
        expressions.push_back({cluster::UnfitLabel(hash, generation), "DoesNotExist"});
    }
  }
  return expressions;
}

Additions PlatformAdditions(const Demand& demand) {
  Expressions expressions = PlatformExpressions(demand);
  if (!demand.rules_out_a_platform || expressions.empty()) return {};
  return {.alternatives = {std::move(expressions)}};
}

// For the nodes that are there now.
Additions PresentAdditions(const Demand& demand, const std::set<std::string>& hashes) {
  return hashes.empty() ? PlatformAdditions(demand)
                        : Additions{.alternatives = {KnownToFit(demand, hashes)}};
}

}  // namespace

Demand Demand::Of(const std::string& ns, const decision::PodNeeds& needs, const cluster::View& view,
                  const State& state, decision::Decider& decider) {
  Demand demand{.platforms = CommonPlatforms(needs, *view.config),
                .autoscalers = Autoscalers::Of(view, state)};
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
    demand.rules_out_a_platform =
        !view.synced || demand.autoscalers.any() || !(present - allowed).empty();
    platforms_take_labels = demand.platforms->empty() || !(present & (admitted - allowed)).empty();
  }
  std::optional<decision::Decision> decision;
  for (size_t i = 0; i < needs.needs.size(); ++i) {
    const matcher::Need& need = needs.needs[i];
    if (need.origin == matcher::Origin::kPlatform && !platforms_take_labels) continue;
    if (!need.RejectsUnknownNodes()) {
      if (!decision) decision = decider.Decide(ns, needs, view);
      if (!IsWorthALabel(i, *decision, view, state)) continue;
    }
    demand.labelled.try_emplace(KeyOf(need, ns), need);
  }
  return demand;
}

bool Demand::Opens(const matcher::Need& need) const {
  return need.strength != matcher::Strength::kPreferred &&
         (autoscalers.any() || !matcher::IsStated(need.origin));
}

bool Demand::IsReady(const std::string& key, const State& state) const {
  const SavedNeed* saved = state.Current(key);
  return saved != nullptr && saved->phase == Phase::kReady &&
         (saved->is_open || !Opens(labelled.at(key)));
}

bool Demand::IsReadyIn(const State& state) const {
  return std::ranges::all_of(labelled,
                             [&](const auto& each) { return IsReady(each.first, state); });
}

Additions AdditionsFor(const Demand& demand, const State& state, const config::Config& config,
                       bool with_forecasts) {
  const std::set<std::string> hashes = RejectingHashes(demand, state);
  Additions additions = PresentAdditions(demand, hashes);
  // No node that is yet to come meets one, and Karpenter gives up the Pod's own terms first.
  if (!demand.autoscalers.karpenter) additions.preferences = PreferencesFor(demand, state);
  if (hashes.empty()) return additions;

  const Growth growth(hashes, PlatformExpressions(demand), state, config);
  const Expressions open = NotKnownToFail(demand, hashes, state);
  const bool takes_any_new_node = demand.autoscalers.cluster_autoscaler ||
                                  std::ranges::none_of(demand.labelled, [](const auto& each) {
                                    return each.second.strength != matcher::Strength::kPreferred &&
                                           matcher::IsStated(each.second.origin);
                                  });
  if (takes_any_new_node) {
    const Expressions limits =
        demand.autoscalers.karpenter ? growth.NotUnfitForKarpenter() : growth.NotUnfitPools();
    if (limits.empty()) additions.alternatives.clear();
    additions.alternatives.push_back(Joined(open, limits));
    return additions;
  }
  for (const Expression& pools : with_forecasts ? growth.FittingPools() : Expressions())
    additions.alternatives.push_back(Joined(open, {pools}));
  if (demand.autoscalers.karpenter) {
    additions.alternatives.push_back(Joined(
        open, Joined({{cluster::kKarpenterPoolLabel, "Exists"}}, growth.NotUnfitForKarpenter())));
  }
  return additions;
}

std::set<std::string> FitLabelsOf(const Demand& demand, const State& state) {
  std::set<std::string> labels;
  for (const std::string& hash : RejectingHashes(demand, state))
    labels.insert(absl::StrCat(cluster::kFitPrefix, hash));
  return labels;
}

Additions EarlyAdditionsFor(const Demand& demand, const State& state, const config::Config& config,
                            const matcher::Node& home) {
  const std::set<std::string> hashes = RejectingHashes(demand, state);
  Additions additions = PresentAdditions(demand, hashes);
  for (const auto& [key, need] : demand.labelled) {
    const std::string label = absl::StrCat(cluster::kFitPrefix, state.Current(key)->hash);
    const absl::string_view value = home.features.Attribute(cluster::kSteeringLabelsFeature, label);
    if (int score = 0;
        !demand.autoscalers.karpenter && absl::SimpleAtoi(value, &score) && score > 0)
      additions.preferences.push_back({10 * score, OneOf(label, {std::string(value)})});
  }
  // Karpenter replaces a node only if its Pods could go to a new one.
  if (demand.autoscalers.karpenter && !hashes.empty()) {
    const Expressions unseen = {{std::string(cluster::kSeenLabel), "DoesNotExist"},
                                {cluster::kKarpenterPoolLabel, "Exists"}};
    additions.alternatives.push_back(
        Joined(Joined(NotKnownToFail(demand, hashes, state), unseen),
               Growth(hashes, PlatformExpressions(demand), state, config).NotUnfitForKarpenter()));
  }
  return additions;
}

bool MayRunOnItsNode(const SteeredPod& pod, const decision::Decision& decision,
                     const cluster::View& view) {
  const matcher::Slot slot = view.index->Find(pod.daemon_node);
  // A node that has just joined will be known in a moment.
  return decision.Passes(slot) &&
         (slot != matcher::kNoSlot || !view.synced || decision.needs().needs.empty());
}

}  // namespace nodefit::steering
