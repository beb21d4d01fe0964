#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "extender/base/subprocess.h"

namespace nodefit::kube {

// Given in place or as a file. A file is read at each use, so that rotation takes effect.
struct Material {
  absl::StatusOr<std::string> Read() const;
  bool given() const { return !data.empty() || !file.empty(); }

  std::string data;
  std::string file;  // Wins over `data`.
};

struct ExecPlugin {
  Subprocess process;
  std::string api_version;
  bool wants_cluster_info = false;
};

// How to reach one API server.
struct Connection {
  std::string server;  // May have a path; ends without '/'.
  std::string default_namespace = "default";
  std::string proxy;
  std::string tls_server_name;
  bool insecure = false;
  Material ca;
  Material certificate;
  Material key;
  Material token;
  std::optional<ExecPlugin> exec;
  std::string impersonated_user;
};

// Merges kubeconfig files as kubectl does: the first current-context, and the first entry of each
// name, win.
absl::StatusOr<Connection> LoadKubeconfigs(const std::vector<std::string>& paths);

// The Pod's own service account, whose files are in `folder`.
absl::StatusOr<Connection> InClusterConnection(
    const std::string& folder = "/var/run/secrets/kubernetes.io/serviceaccount");

// `kubeconfig` if it is not empty; else $KUBECONFIG or ~/.kube/config; else the service account.
absl::StatusOr<Connection> FindConnection(const std::string& kubeconfig);

}  // namespace nodefit::kube
