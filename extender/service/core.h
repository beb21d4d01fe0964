#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/cluster/source.h"
#include "extender/images/image_store.h"
#include "extender/kube/api_client.h"
#include "extender/policy/decider.h"

namespace nodefit::service {

struct CoreOptions {
  std::string config_file;
  std::string kubeconfig;
  std::vector<std::string> cluster_paths;  // If there are any, no API server is used.
  std::string cache_dir;
};

// What every command needs in order to decide: the config, the cluster and the images.
class Core {
 public:
  enum class Cluster { kReadOnce, kFollow };

  // With kFollow it returns before the index has synced.
  static absl::StatusOr<std::unique_ptr<Core>> Open(const CoreOptions& options, Cluster cluster);

  metrics::Registry& registry() { return registry_; }
  // Null for --cluster files.
  kube::ApiClient* api() { return api_.get(); }
  cluster::Source& source() { return *source_; }
  images::ImageStore& images() { return *images_; }
  // The Pods among the --cluster files.
  const std::vector<doc::Value>& file_pods() const { return file_pods_; }

  // Decides once the Pod's look-ups have ended. For commands: it blocks.
  policy::Decision DecideAndWait(policy::Decider& decider, const policy::Pod& pod,
                                 const cluster::View& view);

 private:
  metrics::Registry registry_;
  std::unique_ptr<kube::ApiClient> api_;
  std::unique_ptr<cluster::Source> source_;
  std::unique_ptr<images::ImageStore> images_;
  std::vector<doc::Value> file_pods_;
};

}  // namespace nodefit::service
