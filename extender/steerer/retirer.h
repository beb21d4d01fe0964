#pragma once

#include "extender/steerer/conditions.h"
#include "extender/steerer/context.h"

namespace nodefit::steerer {

// While this replica leads, lists the cluster's Pods and DaemonSets now and then, and has the needs
// dropped that none has named for `steering.keepUnusedFor`.
class Retirer {
 public:
  Retirer(const Context& context, Conditions& conditions);

 private:
  absl::Duration Step();

  const Context context_;
  Conditions& conditions_;
};

}  // namespace nodefit::steerer
