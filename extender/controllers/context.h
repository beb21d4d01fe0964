#pragma once

#include "extender/base/clock.h"
#include "extender/base/published.h"
#include "extender/cluster/view.h"
#include "extender/controllers/events.h"
#include "extender/controllers/work_queue.h"
#include "extender/images/image_store.h"
#include "extender/kube/api_client.h"
#include "extender/policy/slow_lane.h"

namespace nodefit::controllers {

// What the controllers are given by the program around them, or by a test.
struct Surroundings {
  kube::ApiClient& api;
  Published<cluster::View>& views;
  images::ImageStore& images;
  policy::SlowLane& slow_lane;
  metrics::Registry& registry;
  const Clock& clock;
};

// What every controller works with.
struct Context : Surroundings {
  WorkQueue& queue;
  EventRecorder& events;
};

}  // namespace nodefit::controllers
