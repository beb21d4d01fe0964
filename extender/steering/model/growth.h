#pragma once

// Which of the nodes that are yet to come a steered Pod may wait for.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "extender/cluster/view.h"
#include "extender/steering/model/state.h"
#include "extender/steering/model/steered_pod.h"

namespace nodefit::steering {

inline constexpr const char* kOsLabel = "kubernetes.io/os";
inline constexpr const char* kArchitectureLabel = "kubernetes.io/arch";

struct Autoscalers {
  static Autoscalers Of(const cluster::View& view, const State& state);

  bool any() const { return karpenter || cluster_autoscaler; }

  bool karpenter = false;
  bool cluster_autoscaler = false;
};

// What the samples say of one Pod. It keeps references to the state and the config.
class Growth {
 public:
  // `hashes` are those of the saved needs that reject a node, and `platform` tests the two labels.
  Growth(std::set<std::string> hashes, Expressions platform, const State& state,
         const config::Config& config);
  // For a Pod that has its affinity. Nothing if it has no forecast that could be made again.
  static std::optional<Growth> Of(const SteeredPod& pod, const State& state,
                                  const config::Config& config);

  // Whether a kind of node is ruled out for failing that need.
  bool Heeds(absl::string_view hash) const { return hashes_.contains(std::string(hash)); }
  // Why a new Pod would have Karpenter launch something else than this one does. Empty if not.
  // REQUIRES: this is Of(pod).
  std::string WhatHasChangedFor(const SteeredPod& pod) const;

  // For each label of forecast pools, the expression that selects those that fit.
  Expressions FittingPools() const;
  // Together these rule out the forecast pools that do not fit.
  Expressions NotUnfitPools() const;
  // Together these rule out all that Karpenter is known to launch in vain, and little else. They
  // are one term, since Karpenter gives up a Pod's soft constraints only on its last.
  Expressions NotUnfitForKarpenter() const;

 private:
  Expressions PoolsByLabel(const std::vector<NodeKind>& kinds, const char* op) const;

  void SortSamples();

  const State& state_;
  const config::Config& config_;
  std::set<std::string> hashes_;
  Expressions platform_;
  std::vector<NodeKind> fit_;
  std::vector<NodeKind> unfit_;
};

// The most alternatives that a Pod can get at present.
size_t MostAlternatives(const cluster::View& view, const State& state);

}  // namespace nodefit::steering
