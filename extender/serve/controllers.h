#pragma once

#include <optional>

#include "extender/admission/certifier.h"
#include "extender/cluster/source.h"
#include "extender/control/manager.h"
#include "extender/io/kube/watch.h"
#include "extender/monitors/binding_auditor.h"
#include "extender/scheduler/waker.h"
#include "extender/steering/controllers/context.h"
#include "extender/steering/controllers/residents.h"

namespace nodefit::serve {

// A webhook that has no files to take its certificate from.
struct OwnCertificate {
  admission::Certifier::Options options;
  KeyPair first;
  http::TlsIdentity& identity;
};

// Every controller of `serve`, running.
class Controllers {
 public:
  // The arguments must outlive this object, and `images` must be stopped before it is destroyed.
  Controllers(const control::Surroundings& surroundings, cluster::Source& source,
              const std::optional<OwnCertificate>& certificate = {});
  ~Controllers() { manager_.Stop(); }

  control::EventRecorder& events() { return manager_.context().events; }
  scheduler::Waker& waker() { return *waker_; }
  monitors::BindingAuditor& bindings() { return *bindings_; }
  bool awaits_trust() const { return certifier_ != nullptr && certifier_->is_starting(); }
  // Null unless steering was enabled at the start.
  Published<steering::State>* steering() { return store_ ? &store_->states() : nullptr; }

 private:
  // Adds steering's Leadership, and makes what its controllers share.
  steering::Context PrepareSteering(const config::Config& config);

  control::Manager manager_;
  scheduler::Waker* waker_;
  monitors::BindingAuditor* bindings_;
  admission::Certifier* certifier_ = nullptr;
  steering::Residents residents_;
  steering::Metrics steering_metrics_;
  control::WriteLog repair_writes_;
  std::optional<steering::StateStore> store_;
  std::optional<kube::Watch> store_watch_;
  std::optional<steering::Conditions> conditions_;
};

}  // namespace nodefit::serve
