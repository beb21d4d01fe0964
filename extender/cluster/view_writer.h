#pragma once

#include <functional>

#include "extender/cluster/fleet.h"
#include "extender/cluster/requirement_table.h"
#include "extender/cluster/view.h"
#include "extender/io/metrics/registry.h"

namespace nodefit::cluster {

// What the next View is made from. Only the writer's thread touches it.
struct ViewDraft {
  Fleet fleet;
  View view;
  bool nodes_listed = false;
  bool features_listed = false;
  bool isolates_every_pool = false;
};

using ViewChange = std::function<void(ViewDraft&)>;

// What other threads may do with the one that writes Views.
struct ViewWriter {
  std::function<void(ViewChange)> enqueue;
  std::function<void()> nudge;  // Has it look at the feeds again.
  matcher::FeaturePool pool;
  RequirementTable& requirements;
  metrics::Counter& malformed;
};

}  // namespace nodefit::cluster
