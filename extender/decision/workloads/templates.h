#pragma once

// Finds the Pods that an object of any kind stands for.

#include <cstddef>
#include <string>
#include <vector>

#include "matcher/doc/value.h"

namespace nodefit::workloads {

struct Template {
  // Where it is in the object, such as "spec.headGroupSpec.template". Empty for a Pod.
  std::string path;
  // It has the object's name and namespace, and passes the checks of a Pod's shape.
  doc::Value pod;
  // Whether a Pod is made for every eligible node, as by a DaemonSet.
  bool on_every_node = false;
};

// An image that the object may run, in a Pod that nodefit cannot work out.
struct Omission {
  doc::Place place;
  std::string cause;
};

struct Templates {
  std::vector<Template> found;
  std::vector<Omission> omissions;
};

// A template is known by its shape: any map with a list of `containers`. Argo Workflows and Spark
// applications describe their Pods in other ways, and are known by their kind. Templates
// beyond the first `limit` make one omission.
Templates FindTemplates(const doc::Value& object, size_t limit = 1000);

}  // namespace nodefit::workloads
