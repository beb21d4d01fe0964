#include "extender/service/core.h"

#include "extender/config/load.h"
#include "extender/images/registry_look_up.h"
#include "matcher/doc/status_macros.h"

namespace nodefit::service {

absl::StatusOr<std::unique_ptr<Core>> Core::Open(const CoreOptions& options, Cluster cluster) {
  if (!options.kubeconfig.empty() && !options.cluster_paths.empty()) {
    return absl::InvalidArgumentError("give --kubeconfig or --cluster, not both");
  }
  NODEFIT_ASSIGN_OR_RETURN(const config::ConfigPtr config, config::Load(options.config_file));
  config::LogWarnings(*config);
  images::DiskCache disk(options.cache_dir);
  NODEFIT_RETURN_IF_ERROR(disk.Prepare());

  auto core = std::make_unique<Core>();
  core->source_ = std::make_unique<cluster::Source>(config, core->registry_);
  images::SecretReader read_secret;
  if (options.cluster_paths.empty()) {
    using enum kube::ApiClient::Caller;
    const auto caller = cluster == Cluster::kFollow ? kService : kCommand;
    NODEFIT_ASSIGN_OR_RETURN(core->api_, kube::ApiClient::Connect(options.kubeconfig, caller));
    if (cluster == Cluster::kFollow) {
      core->source_->Follow(*core->api_);
    } else {
      NODEFIT_RETURN_IF_ERROR(core->source_->LoadOnce(*core->api_));
    }
    read_secret = [api = core->api()](const std::string& ns, const std::string& name) {
      return api->Do({.path = kube::CorePath(ns, "secrets", name), .timeout = absl::Seconds(3)});
    };
  } else {
    NODEFIT_ASSIGN_OR_RETURN(core->file_pods_, core->source_->LoadFiles(options.cluster_paths));
  }
  core->images_ = std::make_unique<images::ImageStore>(
      config, images::RegistryLookUp(std::move(read_secret)), std::move(disk), core->registry_);
  return core;
}

policy::Decision Core::DecideAndWait(policy::Decider& decider, const policy::Pod& pod,
                                     const cluster::View& view) {
  policy::Decision decision = decider.Decide(pod, view);
  if (decision.pending_lookups().empty()) return decision;
  images_->Await(decision.pending_lookups());
  return decider.Decide(pod, view);
}

}  // namespace nodefit::service
