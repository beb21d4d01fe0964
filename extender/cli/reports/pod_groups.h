#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "extender/decision/workloads/shapes.h"

namespace nodefit::reports {

// Stored Pods that stand in for the templates of their workloads, where those cannot be read. A
// workload has one group for each shape of Pod, such as a Ray cluster's head and its workers.
class PodGroups {
 public:
  struct Group {
    std::string kind;   // Of the workload.
    decision::Pod pod;  // It has the workload's name.
    // Such as "Pod head-0", the first of the group. Empty if the workload has no other group.
    std::string example;
    decision::Placement placement;
    // Whether these Pods cannot move, so that each node which `placement` allows must fit.
    bool on_every_node = false;
  };

  void Add(const doc::Value& pod, const cluster::View& view);

  // In order of namespace and workload.
  std::vector<Group> groups() const;

 private:
  struct Members {
    std::string first;
    std::set<std::string> tied_to_nodes;
  };

  workloads::Shapes shapes_;
  // By namespace and workload, and then by shape.
  std::map<std::pair<std::string, std::string>, std::map<size_t, Members>> members_;
};

}  // namespace nodefit::reports
