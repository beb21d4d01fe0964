#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/rollout/state.h"
#include "extender/serve/runtime.h"

namespace nodefit::reports {

struct RolloutSessionOptions {
  serve::Options runtime;
  std::string ns;  // Of the state, where the config names none.
};

// What each `nodefit rollout` command starts from: the cluster as it is now.
struct RolloutSession {
  static absl::StatusOr<RolloutSession> Open(const RolloutSessionOptions& options);

  kube::ApiClient& api() const { return *runtime->api(); }

  std::unique_ptr<serve::Runtime> runtime;
  cluster::ViewPtr view;
  rollout::StateStore store;
};

// The pools that have a node, in order.
std::vector<std::string> PoolNames(const matcher::Snapshot& index);

// Whether `pool` is in a selection, in which none stands for all.
bool Selects(const std::vector<std::string>& pools, absl::string_view pool);

bool Declares(const matcher::Node& node, absl::string_view feature);

// InvalidArgument, with a suggestion, for a name that is not known.
absl::Status CheckPools(const std::vector<std::string>& pools, const cluster::View& view);
absl::Status CheckFeature(const std::string& feature, const cluster::View& view);

}  // namespace nodefit::reports
