#include "extender/serve/runtime.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/config/load.h"
#include "extender/io/kube/pods.h"
#include "extender/io/system/log.h"
#include "extender/registry/oci/access.h"
#include "extender/rollout/state.h"
#include "extender/serve/served_config.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"

namespace nodefit::serve {

absl::StatusOr<config::ConfigPtr> LoadConfig(const Options& options) {
  NODEFIT_ASSIGN_OR_RETURN(config::ConfigPtr config, config::Load(options.config_file));
  if (!options.served_config.empty()) {
    NODEFIT_ASSIGN_OR_RETURN(const auto api,
                             kube::ApiClient::Connect(options.kubeconfig, options.context));
    NODEFIT_ASSIGN_OR_RETURN(config, ReadServedConfig(*api, options.served_config, *config));
  }
  config::LogWarnings(*config);
  return config;
}

absl::StatusOr<std::unique_ptr<Runtime>> Runtime::Open(const Options& options, Cluster cluster) {
  if (options.NamesApiServer() && !options.cluster_paths.empty() && options.served_config.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("give ", options.kubeconfig.empty() ? "--context" : "--kubeconfig",
                     " or --cluster, not both"));
  }
  NODEFIT_ASSIGN_OR_RETURN(const config::ConfigPtr config, LoadConfig(options));
  images::DiskCache disk(options.cache_dir);
  NODEFIT_RETURN_IF_ERROR(disk.Prepare());

  auto opened = std::make_unique<Runtime>();
  opened->source_ = std::make_unique<cluster::Source>(config, opened->registry_);
  oci::Access::Options how{.plain_http = options.plain_http, .ca_file = options.ca_file};
  if (options.cluster_paths.empty()) {
    using enum kube::ApiClient::Caller;
    const auto caller = cluster == Cluster::kReadOnce ? kCommand : kService;
    NODEFIT_ASSIGN_OR_RETURN(opened->api_,
                             kube::ApiClient::Connect(options.kubeconfig, options.context, caller));
    if (cluster != Cluster::kReadOnce) {
      using enum cluster::Source::Reading;
      opened->source_->Follow(*opened->api_, options.cache_dir,
                              cluster == Cluster::kFollow ? kAll : kNodesAndProfiles);
    } else {
      const std::string& usual = opened->api_->connection().default_namespace;
      NODEFIT_RETURN_IF_ERROR(opened->source_->LoadOnce(
          *opened->api_, cluster::Source::Reading::kAll, options.ns.empty() ? usual : options.ns));
    }
    how.read_secret = [api = opened->api()](const std::string& ns, const std::string& name) {
      return api->Do({.path = kube::CorePath(ns, "secrets", name), .timeout = absl::Seconds(3)});
    };
  } else {
    NODEFIT_ASSIGN_OR_RETURN(opened->file_pods_,
                             opened->source_->LoadFiles(options.cluster_paths, options.progress));
  }
  NODEFIT_ASSIGN_OR_RETURN(opened->access_, oci::Access::Open(std::move(how)));
  auto look_up = [&access = *opened->access_](const config::Config& current,
                                              const images::ImageKey& key,
                                              const oci::LookUpOptions& wanted) {
    return access.To(current.registries, key.reference, key.ns, key.pull_secrets, wanted.cancelled)
        .LookUp(wanted);
  };
  opened->images_ = std::make_unique<images::ImageStore>(config, std::move(look_up),
                                                         std::move(disk), opened->registry_);
  return opened;
}

absl::StatusOr<std::unique_ptr<Runtime>> Runtime::ReadOnce(const Options& options) {
  NODEFIT_ASSIGN_OR_RETURN(std::unique_ptr<Runtime> opened, Open(options, Cluster::kReadOnce));
  if (opened->api() == nullptr) return opened;
  cluster::Source& source = opened->source();
  const auto stored = rollout::StateStore(*opened->api(), *source.views().Latest()->config).Read();
  if (stored.ok()) {
    source.SetIsolatedPools(rollout::IsolatedPools(stored->state));
    source.Flush();
  } else {
    Log(LogLevel::kWarning, "isolated pools are not taken into account",
        {{"error", stored.status().message()}});
  }
  return opened;
}

absl::Status Runtime::ForEachPod(const std::string& ns,
                                 const std::function<void(const doc::Value&)>& visit) {
  if (api_ != nullptr) return kube::ListPods(*api_, {.ns = ns}, visit);
  if (file_pods_.size() == 0) {
    return absl::NotFoundError(
        "the --cluster files hold no Pod; add the output of \"kubectl get pods -A -o json\"");
  }
  return file_pods_.ForEach(ns, visit);
}

decision::Decision Runtime::DecideAndWait(decision::Decider& decider, const decision::Pod& pod,
                                          const cluster::View& view) {
  images::ImageStore::Reader images(*images_);
  while (true) {
    decision::PodNeeds needs = decision::NeedsOf(pod, view, images);
    if (needs.pending_lookups.empty()) return decider.Decide(pod.ns, std::move(needs), view);
    images_->Await(needs.pending_lookups);
  }
}

void Runtime::VisitWithLookAhead(const std::vector<decision::Pod>& pods, const cluster::View& view,
                                 absl::FunctionRef<void(size_t)> visit) {
  // All at once, results could leave the cache again before their turn came.
  constexpr size_t kAhead = 16;
  images::ImageStore::Reader images(*images_);
  for (size_t i = 0, started = 0; i < pods.size(); ++i) {
    for (; started < std::min(i + kAhead, pods.size()); ++started) {
      decision::NeedsOf(pods[started], view, images);
    }
    visit(i);
  }
}

}  // namespace nodefit::serve
