#include "extender/steering/controllers/settler.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "extender/cluster/steering_marks.h"

namespace nodefit::steering {

Settler::Claim Settler::Await(const std::set<std::string>& labels) {
  Claim claim;
  const MutexLock lock(mutex_);
  for (const std::string& label : labels) {
    std::shared_ptr<const void> token = awaited_[label].lock();
    if (token == nullptr) awaited_[label] = token = std::make_shared<bool>();
    claim.push_back(std::move(token));
  }
  return claim;
}

NodeChange Settler::Guard(const std::string& node, NodeChange change) {
  const MutexLock lock(mutex_);
  std::erase_if(awaited_, [](const auto& each) { return each.second.expired(); });
  bool lets_a_pod_in = false;
  for (const auto& [key, value] : change.labels) {
    lets_a_pod_in |=
        value.has_value() == absl::StartsWith(key, cluster::kFitPrefix) && awaited_.contains(key);
  }
  if (!lets_a_pod_in) return change;
  change.adds_taint = !std::exchange(change.lifts_taint, false);
  tainted_until_[node] = absl::InfiniteFuture();
  return change;
}

absl::Time Settler::Delay(const std::string& node, NodeChange& change, absl::Time now) {
  const MutexLock lock(mutex_);
  const auto found = tainted_until_.find(node);
  if (!change.lifts_taint || found == tainted_until_.end()) return absl::InfiniteFuture();
  found->second = std::min(found->second, now + kKubeletLag);
  if (now >= found->second) {
    tainted_until_.erase(found);
    return absl::InfiniteFuture();
  }
  change.lifts_taint = false;
  return found->second;
}

}  // namespace nodefit::steering
