#pragma once

#include "extender/cluster/view.h"
#include "extender/control/events.h"
#include "extender/control/work_queue.h"
#include "extender/decision/verdicts/slow_lane.h"
#include "extender/images/look_ups/image_store.h"
#include "extender/io/kube/api_client.h"
#include "extender/io/system/clock.h"
#include "extender/io/system/published.h"

namespace nodefit::control {

// What the controllers are given by the program around them, or by a test.
struct Surroundings {
  kube::ApiClient& api;
  Published<cluster::View>& views;
  images::ImageStore& images;
  decision::SlowLane& slow_lane;
  metrics::Registry& registry;
  const Clock& clock;
};

// What every controller works with.
struct Context : Surroundings {
  WorkQueue& queue;
  EventRecorder& events;
};

}  // namespace nodefit::control
