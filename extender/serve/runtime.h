#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "extender/cluster/source.h"
#include "extender/decision/verdicts/decider.h"
#include "extender/images/look_ups/image_store.h"
#include "extender/io/kube/api_client.h"
#include "extender/registry/oci/access.h"

namespace nodefit::serve {

struct Options {
  bool NamesApiServer() const { return !kubeconfig.empty() || !context.empty(); }
  void ShowProgress(absl::string_view text) const {
    if (progress) progress(text);
  }

  std::string config_file;
  std::string kubeconfig;
  std::string context;
  std::vector<std::string> cluster_paths;  // If there are any, no API server is used.
  std::string cache_dir;
  // NAMESPACE or NAMESPACE/NAME of an installed chart, whose rules and modes replace the file's.
  std::string served_config;
  std::string ns;  // The namespace that the command is about, if there is one.
  // Either has every registry that an image names trusted; see oci::Settings::TrustNamedHost().
  bool plain_http = false;
  std::string ca_file;
  // If it is set, it is told now and then how far a long read is.
  std::function<void(absl::string_view)> progress;
};

// The config that the options name. Its warnings are logged.
absl::StatusOr<config::ConfigPtr> LoadConfig(const Options& options);

// What `serve` and the commands need in order to decide: the config, the cluster and the images.
class Runtime {
 public:
  // kFollowNodes leaves requirements and claims out.
  enum class Cluster { kReadOnce, kFollow, kFollowNodes };

  // Unless it reads once, it returns before the index has synced.
  static absl::StatusOr<std::unique_ptr<Runtime>> Open(const Options& options, Cluster cluster);

  // For commands: reads the cluster once, with the pools that `serve` has isolated in it.
  static absl::StatusOr<std::unique_ptr<Runtime>> ReadOnce(const Options& options);

  metrics::Registry& registry() { return registry_; }
  // Null for --cluster files.
  kube::ApiClient* api() { return api_.get(); }
  cluster::Source& source() { return *source_; }
  images::ImageStore& images() { return *images_; }
  const oci::Access& access() const { return *access_; }

  // Visits each Pod of the API server or of the --cluster files, once. An empty `ns` means every
  // namespace. Fails for files that hold no Pod at all.
  absl::Status ForEachPod(const std::string& ns,
                          const std::function<void(const doc::Value&)>& visit);

  // Decides once the Pod's look-ups have ended. For commands: it blocks.
  decision::Decision DecideAndWait(decision::Decider& decider, const decision::Pod& pod,
                                   const cluster::View& view);

  // Calls `visit` with each position in `pods`, while the look-ups of the next few run ahead.
  void VisitWithLookAhead(const std::vector<decision::Pod>& pods, const cluster::View& view,
                          absl::FunctionRef<void(size_t)> visit);

 private:
  metrics::Registry registry_;
  std::unique_ptr<kube::ApiClient> api_;
  std::unique_ptr<cluster::Source> source_;
  std::optional<oci::Access> access_;
  std::unique_ptr<images::ImageStore> images_;
  cluster::PodStore file_pods_;
};

}  // namespace nodefit::serve
