#pragma once

#include <optional>

#include "extender/cluster/source.h"
#include "extender/control/manager.h"
#include "extender/io/kube/watch.h"
#include "extender/monitors/binding_auditor.h"
#include "extender/scheduler/waker.h"
#include "extender/steering/controllers/context.h"

namespace nodefit::service {

// Every controller of `serve`, running.
class Controllers {
 public:
  // The arguments must outlive this object, and `images` must be stopped before it is destroyed.
  Controllers(const controllers::Surroundings& surroundings, cluster::Source& source);
  ~Controllers() { manager_.Stop(); }

  controllers::EventRecorder& events() { return manager_.context().events; }
  controllers::Waker& waker() { return *waker_; }
  controllers::BindingAuditor& bindings() { return *bindings_; }
  // Null unless steering was enabled at the start.
  Published<steering::State>* steering() { return store_ ? &store_->states() : nullptr; }

 private:
  // Adds steering's Leadership, and makes what its controllers share.
  steerer::Context PrepareSteering(const config::Config& config);

  controllers::Manager manager_;
  controllers::Waker* waker_;
  controllers::BindingAuditor* bindings_;
  steerer::Metrics steering_metrics_;
  std::optional<steerer::StateStore> store_;
  std::optional<kube::Watch> store_watch_;
  std::optional<steerer::Conditions> conditions_;
};

}  // namespace nodefit::service
