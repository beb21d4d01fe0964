#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "extender/io/http_client/client.h"
#include "extender/io/system/subprocess.h"
#include "matcher/doc/value.h"

namespace nodefit::kube {

// A token, certificate or key, given in place or as a file. A file is read at each use, so that
// rotation takes effect.
struct Material {
  absl::StatusOr<std::string> Read() const;
  bool given() const { return !data.empty() || !file.empty(); }

  std::string data;
  std::string file;  // Wins over `data`.
};

// A program that prints credentials: a kubeconfig user's `exec`.
struct ExecPlugin {
  Subprocess process;
  std::string api_version;
  bool wants_cluster_info = false;
  bool may_read_terminal = true;  // False for `interactiveMode: Never`.
  std::string install_hint;
};

// A kubeconfig user with `auth-provider: oidc`. kubectl renews its ID token and stores the new one
// in the kubeconfig. nodefit never writes that file, so it only sends what is stored.
struct OidcLogin {
  // `id_token` or, once that has expired, the token that `file` holds now. If that has expired too,
  // the error is Unauthenticated and says how to renew it.
  absl::StatusOr<std::string> TokenAt(absl::Time now) const;

  std::string id_token;
  std::string file;
  std::string user;
  doc::Place place;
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
  // At most one of `token` and these three is set.
  std::string basic_login;  // "USER:PASSWORD".
  std::optional<OidcLogin> oidc;
  std::optional<ExecPlugin> exec;
  // The Impersonate- headers that every call carries.
  net::Headers impersonation;
  // These two are only passed on to an exec plugin. The first is the cluster's extension
  // "client.authentication.k8s.io/exec", in which Gardener names the Shoot to log in to.
  doc::Value exec_config;
  bool disable_compression = false;
};

// Merges kubeconfig files as kubectl does: the first current-context, and the first entry of each
// name, win. A `context_name` takes the place of current-context.
absl::StatusOr<Connection> LoadKubeconfigs(const std::vector<std::string>& paths,
                                           const std::string& context_name = "");

// The Pod's own service account, whose files are in `folder`.
absl::StatusOr<Connection> InClusterConnection(
    const std::string& folder = "/var/run/secrets/kubernetes.io/serviceaccount");

// `kubeconfig` if it is not empty; else $KUBECONFIG or ~/.kube/config; else the service account.
absl::StatusOr<Connection> FindConnection(const std::string& kubeconfig,
                                          const std::string& context_name = "");

}  // namespace nodefit::kube
