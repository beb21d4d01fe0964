#include "extender/steering/controllers/settler.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "extender/cluster/steering_marks.h"

namespace nodefit::steering {

Settler::Claim Settler::Await(const std::set<std::string>& labels) {
  constexpr size_t kMaxLabels = 64;  // A Pod's author can make up any number.
  Claim claim;
  const MutexLock lock(mutex_);
  if (awaited_.size() > 2 * awaited_when_swept_) {
    std::erase_if(awaited_, [](const auto& each) { return each.second.expired(); });
    awaited_when_swept_ = awaited_.size();
  }
  for (const std::string& label : labels) {
    if (claim.size() == kMaxLabels) break;
    std::shared_ptr<const void> token = awaited_[label].lock();
    if (token == nullptr) awaited_[label] = token = std::make_shared<bool>();
    claim.push_back(std::move(token));
  }
  return claim;
}

std::optional<NodeChange> Settler::Guard(const std::string& node, NodeChange change,
                                         size_t most_tainted, absl::Time now) {
  const MutexLock lock(mutex_);
  // The node is gone, or somebody else has lifted its taint.
  std::erase_if(taints_,
                [now](const auto& each) { return now > each.second.sent + absl::Seconds(5); });
  bool lets_a_pod_in = false;
  for (const auto& [key, value] : change.labels) {
    const auto found = awaited_.find(key);
    lets_a_pod_in |= value.has_value() == absl::StartsWith(key, cluster::kFitPrefix) &&
                     found != awaited_.end() && !found->second.expired();
  }
  if (!lets_a_pod_in) return change;
  if (!change.lifts_taint && taints_.size() >= most_tainted && !taints_.contains(node))
    return change.IsUrgent() ? std::optional(change) : std::nullopt;
  change.adds_taint = !std::exchange(change.lifts_taint, false);
  taints_[node] = {now};
  return change;
}

void Settler::NoteFailure(const std::string& node) {
  const MutexLock lock(mutex_);
  taints_.erase(node);
}

absl::Time Settler::Delay(const std::string& node, NodeChange& change, absl::Time now) {
  const MutexLock lock(mutex_);
  const auto found = taints_.find(node);
  if (!change.lifts_taint || found == taints_.end()) return absl::InfiniteFuture();
  const absl::Time until = found->second.until = std::min(found->second.until, now + kKubeletLag);
  if (now >= until) {
    taints_.erase(found);
    return absl::InfiniteFuture();
  }
  change.lifts_taint = false;
  return until;
}

}  // namespace nodefit::steering
