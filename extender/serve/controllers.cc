#include "extender/serve/controllers.h"

#include "extender/control/look_up_canceller.h"
#include "extender/control/pending_watch.h"
#include "extender/monitors/coverage_survey.h"
#include "extender/monitors/drift.h"
#include "extender/monitors/requirement_status.h"
#include "extender/monitors/stuck_monitor.h"
#include "extender/monitors/ungating_log.h"
#include "extender/repair/learner.h"
#include "extender/repair/repairer.h"
#include "extender/rollout/isolation_monitor.h"
#include "extender/steering/controllers/all.h"
#include "extender/steering/controllers/daemon_keeper.h"
#include "extender/steering/controllers/gap_review.h"
#include "extender/steering/model/config_maps.h"

namespace nodefit::serve {

// A new controller is one more line here.
Controllers::Controllers(const control::Surroundings& surroundings, cluster::Source& source,
                         const std::optional<OwnCertificate>& certificate)
    : manager_(surroundings),
      steering_metrics_(surroundings.registry),
      repair_writes_(
          surroundings.registry,
          {"nodefit_repair_writes_total", "Writes of lessons and of the evictions' ledger."}, {},
          "cannot store a lesson or an eviction") {
  const control::Context& context = manager_.context();
  const config::ConfigPtr config = context.views.Latest()->config;
  manager_.Add<rollout::IsolationMonitor>(context, source);
  manager_.Add<monitors::UngatingLog>(context, source);
  manager_.Add<monitors::RequirementStatusWriter>(context, source.requirements());
  manager_.Add<monitors::DriftMonitor>(context);
  manager_.Add<monitors::StuckMonitor>(context);
  manager_.Add<monitors::CoverageSurvey>(context);
  bindings_ = &manager_.Add<monitors::BindingAuditor>(context);
  waker_ = &manager_.Add<scheduler::Waker>(context);
  manager_.Add<control::LookUpCanceller>(context);
  if (certificate) {
    certifier_ = &manager_.Add<admission::Certifier>(context, certificate->options,
                                                     certificate->first, certificate->identity);
  }
  auto& bound_pods =
      manager_.Add<repair::PodWatch>(context, config->steering.enabled ? &residents_ : nullptr);
  manager_.Add<repair::Learner>(context, bound_pods, repair_writes_,
                                config->rollout.state_namespace);
  manager_.Add<repair::Repairer>(context, bound_pods, repair_writes_,
                                 config->rollout.state_namespace);
  if (config->steering.enabled) {
    const steering::Context steering = PrepareSteering(*config);
    steering::AddControllers(manager_, steering, residents_);
    manager_.Add<steering::DaemonKeeper>(steering);
    manager_.Add<steering::GapReview>(
        steering, [this](decision::Pod pod) { bindings_->WentUnchecked(std::move(pod)); });
  }
  manager_.Add<control::PendingWatch>(context, manager_.controllers());
  context.queue.Start();
}

steering::Context Controllers::PrepareSteering(const config::Config& config) {
  const control::Context& context = manager_.context();
  const std::string ns =
      config.steering.ns.empty() ? context.api.connection().default_namespace : config.steering.ns;
  auto& leadership = manager_.Add<control::Leadership>(
      context, steering::LeaseOptions(ns, config, steering_metrics_));
  store_.emplace(context, ns, steering_metrics_);
  store_watch_.emplace(kube::Reflector::Options{.resource = "configmaps",
                                                .path = steering::StatePath(ns),
                                                .watch_timeout = config.watch_timeout},
                       context.api, *store_, context.registry);
  store_watch_->Start();
  conditions_.emplace(context, leadership, steering_metrics_);
  return {context, steering_metrics_, leadership, *store_, *conditions_};
}

}  // namespace nodefit::serve
