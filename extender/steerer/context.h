#pragma once

#include "extender/controllers/context.h"
#include "extender/controllers/events.h"
#include "extender/policy/slow_lane.h"
#include "extender/steerer/leadership.h"
#include "extender/steerer/metrics.h"
#include "extender/steerer/state_store.h"

namespace nodefit::steerer {

// What each of steering's controllers works with.
struct Context : controllers::Context {
  controllers::EventRecorder& events;
  policy::SlowLane& slow_lane;
  Metrics& metrics;
  const Leadership& leadership;
  StateStore& store;
};

}  // namespace nodefit::steerer
