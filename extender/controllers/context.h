#pragma once

#include "extender/base/published.h"
#include "extender/cluster/view.h"
#include "extender/controllers/work_queue.h"
#include "extender/images/image_store.h"
#include "extender/kube/api_client.h"

namespace nodefit::controllers {

// What every controller works with. It must outlive them, and its queue must be stopped before
// they are destroyed.
struct Context {
  kube::ApiClient& api;
  Published<cluster::View>& views;
  images::ImageStore& images;
  WorkQueue& queue;
  metrics::Registry& registry;
};

}  // namespace nodefit::controllers
