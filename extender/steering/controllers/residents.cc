#include "extender/steering/controllers/residents.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "extender/cluster/steering_marks.h"
#include "extender/decision/eligibility/affinity.h"
#include "extender/decision/pods/container_state.h"
#include "extender/decision/pods/placement_spec.h"
#include "extender/decision/pods/workload.h"
#include "matcher/doc/json.h"

namespace nodefit::steering {
namespace {

absl::Time HealthOf(const doc::Value& pod) {
  absl::Time healthy_at = absl::InfiniteFuture();
  if (decision::HasEnded(pod)) return healthy_at;
  decision::ForEachContainer(pod, [&](const decision::ContainerRef& each) {
    if (!each.is_init) healthy_at = std::min(healthy_at, each.state.healthy_at);
  });
  return healthy_at;
}

// A Pod that has a way round a label does not depend on it. Such a Pod could go to any node.
absl::InlinedVector<size_t, 2> LabelsFatalTo(const doc::Value& pod) {
  absl::InlinedVector<size_t, 2> labels;
  const std::string spec = decision::PlacementSpec::Of(pod).json;
  if (!absl::StrContains(spec, cluster::kUnfitPrefix)) return labels;
  const auto affinity = decision::NodeAffinity::Of(doc::ParseJson(spec).value_or(doc::Value()));
  for (const std::string& label : affinity.SteeringLabels()) {
    if (absl::StartsWith(label, cluster::kUnfitPrefix) &&
        affinity.Enforces(std::string(cluster::HashInLabel(label)))) {
      labels.push_back(absl::HashOf(label));
    }
  }
  return labels;
}

}  // namespace

absl::Time Residents::HealthyAt(const std::string& node, const std::string& label) {
  absl::Time first = absl::InfiniteFuture();
  const MutexLock lock(mutex_);
  const auto residents = by_node_.find(node);
  if (residents == by_node_.end()) return first;
  const size_t wanted = absl::HashOf(label);
  for (const auto& [id, each] : residents->second) {
    if (std::ranges::count(each.labels, wanted) != 0) first = std::min(first, each.healthy_at);
  }
  return first;
}

std::set<std::string> Residents::TakeChangedNodes() {
  const MutexLock lock(mutex_);
  return std::exchange(changed_nodes_, {});
}

void Residents::Put(const doc::Value& pod, bool deleted) {
  Resident resident{.healthy_at = deleted ? absl::InfiniteFuture() : HealthOf(pod), .list = list_};
  if (resident.healthy_at != absl::InfiniteFuture()) resident.labels = LabelsFatalTo(pod);
  const std::string& node = pod["spec"]["nodeName"].text();
  const size_t id = absl::HashOf(pod["metadata"]["uid"].text());
  {
    const MutexLock lock(mutex_);
    auto& residents = by_node_[node];
    const bool was_there = residents.erase(id) != 0;
    const bool is_there = !resident.labels.empty();
    if (is_there) residents[id] = std::move(resident);
    if (residents.empty()) by_node_.erase(node);
    if (!was_there && !is_there) return;
    changed_nodes_.insert(node);
  }
  changed_.Send();
}

void Residents::EndList() {
  {
    const MutexLock lock(mutex_);
    for (auto& [node, residents] : by_node_) {
      if (absl::erase_if(residents, [this](const auto& each) { return each.second.list != list_; }))
        changed_nodes_.insert(node);
    }
    absl::erase_if(by_node_, [](const auto& each) { return each.second.empty(); });
  }
  is_listed_ = true;
  changed_.Send();
}

}  // namespace nodefit::steering
