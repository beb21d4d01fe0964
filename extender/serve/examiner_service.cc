#include "extender/serve/examiner_service.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "extender/examiner/dispatcher.h"
#include "extender/examiner/sweeper.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"

namespace nodefit::serve {

absl::StatusOr<std::unique_ptr<ExaminerService>> ExaminerService::Start(
    const ExaminerOptions& options) {
  auto service = std::make_unique<ExaminerService>();
  NODEFIT_RETURN_IF_ERROR(service->Open(options));
  return service;
}

absl::Status ExaminerService::Open(const ExaminerOptions& options) {
  NODEFIT_ASSIGN_OR_RETURN(runtime_,
                           Runtime::Open(options.runtime, Runtime::Cluster::kFollowNodes));
  if (options.cache_dir.empty()) {
    std::string name = layers::ScratchNamePattern();
    if (mkdtemp(name.data()) == nullptr) return layers::ScratchError(errno);
    own_folder_ = name;
  }
  NODEFIT_ASSIGN_OR_RETURN(
      cache_, examiner::LayerCache::Open(own_folder_.empty() ? options.cache_dir : own_folder_));
  metrics::Registry& registry = runtime_->registry();
  metrics::AddProcessMetrics(registry, options.version);
  slow_lane_ = std::make_unique<decision::SlowLane>(registry);
  StartControllers();
  reloader_ = std::make_unique<Reloader>(*runtime_, options.runtime.config_file,
                                         std::vector<std::shared_ptr<http::TlsIdentity>>());
  if (options.metrics_listen.empty()) return absl::OkStatus();
  backend_.reset(
      new Backend{runtime_->source().views(), runtime_->images(), *slow_lane_, registry});
  NODEFIT_ASSIGN_OR_RETURN(
      status_, http::Server::Listen(
                   {.address = options.metrics_listen,
                    .make_handler = [this] { return std::make_unique<StatusHandler>(*backend_); },
                    .on_limit = [](const char* /*limit*/) {}}));
  Log(LogLevel::kInfo, "listening", {{"role", "metrics"}, {"address", status_->address()}});
  return absl::OkStatus();
}

void ExaminerService::StartControllers() {
  manager_ = std::make_unique<control::Manager>(
      control::Surroundings{*runtime_->api(), runtime_->source().views(), runtime_->images(),
                            *slow_lane_, runtime_->registry(), Clock::Real()});
  const control::Context& context = manager_->context();
  workshop_ = std::make_unique<examiner::Workshop>(context, runtime_->access(), *cache_);
  const config::ConfigPtr config = context.views.Latest()->config;
  const std::string& ns = config->examiner.ns;
  auto& leadership = manager_->Add<control::Leadership>(
      context,
      control::Leadership::Options{
          "examiner_lease", ns.empty() ? context.api.connection().default_namespace : ns,
          cluster::kExaminerLease, config->examiner.lease_duration,
          context.registry.gauge({"nodefit_examiner_leader", "1 while it holds the Lease."}),
          workshop_->writes()});
  auto& dispatcher = manager_->Add<examiner::Dispatcher>(context, leadership, *workshop_);
  manager_->Add<examiner::Sweeper>(context, leadership, workshop_->writes(),
                                   [&dispatcher] { return dispatcher.DigestsInUse(); });
  context.queue.Start();
}

ExaminerService::~ExaminerService() {
  status_.reset();
  if (manager_ != nullptr) manager_->Stop();
  std::error_code nothing_to_be_done;
  if (!own_folder_.empty()) std::filesystem::remove_all(own_folder_, nothing_to_be_done);
}

}  // namespace nodefit::serve
