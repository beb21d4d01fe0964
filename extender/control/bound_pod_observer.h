#pragma once

#include "matcher/doc/value.h"

namespace nodefit::control {

// Is told of the Pods that have a node, on the thread that watches them. A Pod has its name, owner,
// placement and containers' states.
class BoundPodObserver {
 public:
  virtual ~BoundPodObserver() = default;

  // The Pods that are not Put() between these two calls are gone.
  virtual void BeginList() = 0;
  virtual void EndList() = 0;
  virtual void Put(const doc::Value& pod, bool deleted) = 0;
};

}  // namespace nodefit::control
