#include "extender/cli/reports/pod_groups.h"

#include "extender/decision/pods/workload.h"

namespace nodefit::reports {

void PodGroups::Add(const doc::Value& pod, const cluster::View& view) {
  const size_t shape = shapes_.Add(pod, view);
  Members& members = members_[{shapes_.pods()[shape].ns, decision::WorkloadOf(pod)}][shape];
  if (members.first.empty()) members.first = pod["metadata"]["name"].text();
  const std::string& node = pod["spec"]["nodeName"].text();
  if (!node.empty() && workloads::IsTiedToItsNode(pod)) members.tied_to_nodes.insert(node);
}

std::vector<PodGroups::Group> PodGroups::groups() const {
  std::vector<Group> groups;
  for (const auto& [owner, by_shape] : members_) {
    const std::string& workload = owner.second;
    const size_t slash = workload.find('/');
    for (const auto& [shape, members] : by_shape) {
      const bool tied = !members.tied_to_nodes.empty();
      groups.push_back(
          {workload.substr(0, slash), shapes_.pods()[shape],
           by_shape.size() == 1 ? "" : "Pod " + members.first,
           tied ? decision::Placement::OnNodes(members.tied_to_nodes) : shapes_.placement(shape),
           tied});
      groups.back().pod.name = workload.substr(slash + 1);
    }
  }
  return groups;
}

}  // namespace nodefit::reports
