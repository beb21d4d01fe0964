#include "extender/decision/workloads/shapes.h"

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "extender/decision/pods/workload.h"

namespace nodefit::workloads {

bool IsTiedToItsNode(const doc::Value& pod) {
  return absl::EndsWith(decision::ControllerOf(pod)["kind"].text(), "DaemonSet") ||
         decision::IsMirrorPod(pod);
}

size_t Shapes::Add(const doc::Value& object, const cluster::View& view, bool is_template) {
  decision::Pod pod = decision::Pod::From(object, view);
  // A file may have left out the uid that shows it.
  if (!is_template) pod.placement.MarkAdmitted();
  if (!pod.node_name.empty() && IsTiedToItsNode(object)) pod.placement = {.one_per_node = true};
  std::unique_ptr<const decision::Placement>& shared = distinct_[pod.placement];
  if (shared == nullptr) shared = std::make_unique<const decision::Placement>(pod.placement);

  pod.name = pod.uid = pod.node_name = "";
  pod.wants_tags_as_of = pod.unschedulable_since = absl::InfiniteFuture();
  pod.created = absl::InfinitePast();
  for (matcher::ContainerFacts& container : pod.facts.containers) {
    container.run.KeepVariables([&view](const std::string& name) {
      return view.profiles->variables().contains(name) ||
             std::ranges::count(lessons::Run::Variables(), name) != 0;
    });
  }
  size_t hash = absl::HashOf(pod.ns, pod.images, pod.annotations);
  for (const matcher::ContainerFacts& each : pod.facts.containers)
    hash = absl::HashOf(hash, each.run.command, each.run.args, each.run.env, each.run.mounts);
  const std::pair key(hash, shared.get());
  for (auto [each, end] = candidates_.equal_range(key); each != end; ++each) {
    if (pods_[each->second] != pod) continue;
    ++counts_[each->second];
    return each->second;
  }
  candidates_.emplace(key, pods_.size());
  pods_.push_back(std::move(pod));
  placements_.push_back(shared.get());
  counts_.push_back(1);
  return pods_.size() - 1;
}

}  // namespace nodefit::workloads
