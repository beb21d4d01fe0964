#include "extender/kube/kubeconfig.h"

#include <unistd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "extender/base/files.h"
#include "extender/net/url.h"
#include "matcher/doc/reader.h"
#include "matcher/doc/status_macros.h"
#include "matcher/doc/text.h"

namespace nodefit::kube {
namespace {

using doc::Value;

struct KubeconfigFile {
  std::string path;
  Value content;
};

// A cluster, user or context, and the file that it is in.
struct NamedEntry {
  std::string path;
  const Value* value;
};

absl::StatusOr<NamedEntry> FindEntry(const std::vector<KubeconfigFile>& files,
                                     const std::string& kind, const std::string& name) {
  for (const KubeconfigFile& file : files) {
    for (const Value& entry : file.content[kind + "s"].items()) {
      if (entry["name"].text() == name) return NamedEntry{file.path, &entry[kind]};
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat(files[0].path, ": there is no ", kind, " named ", doc::Quoted(name)));
}

Material ReadPem(const NamedEntry& entry, const std::string& key, doc::Reader& read) {
  Material material{.file = RelativeTo(entry.path, read.Text((*entry.value)[key]))};
  const Value& data = (*entry.value)[key + "-data"];
  if (!absl::Base64Unescape(read.Text(data), &material.data)) read.Fail(data, "expected base64");
  if (!material.data.empty() && !material.file.empty()) {
    read.Fail(data, absl::StrCat("give this or ", key, ", not both"));
  }
  return material;
}

absl::Status ReadCluster(const NamedEntry& entry, Connection& connection) {
  doc::Reader read(entry.path);
  const Value& cluster = *entry.value;
  connection.server = std::string(absl::StripSuffix(read.RequiredText(cluster, "server"), "/"));
  if (!absl::StrContains(connection.server, "://")) connection.server.insert(0, "https://");
  read.Check(cluster["server"], net::Url::Parse(connection.server).status());
  connection.proxy = read.Text(cluster["proxy-url"]);
  connection.tls_server_name = read.Text(cluster["tls-server-name"]);
  connection.ca = ReadPem(entry, "certificate-authority", read);
  connection.insecure = read.Bool(cluster["insecure-skip-tls-verify"], false);
  if (connection.insecure && connection.ca.given()) {
    read.Fail(cluster["insecure-skip-tls-verify"], "cannot be used with a certificate authority");
  }
  return read.status();
}

ExecPlugin ReadExec(const Value& exec, const std::string& path, doc::Reader& read) {
  ExecPlugin plugin{.process = {.argv = read.Texts(exec["args"])},
                    .api_version = read.RequiredText(exec, "apiVersion"),
                    .wants_cluster_info = read.Bool(exec["provideClusterInfo"], false)};
  const std::string command = read.RequiredText(exec, "command");
  plugin.process.argv.insert(plugin.process.argv.begin(),
                             absl::StrContains(command, '/') ? RelativeTo(path, command) : command);
  for (const Value& variable : read.List(exec["env"])) {
    plugin.process.environment[read.RequiredText(variable, "name")] = read.Text(variable["value"]);
  }
  return plugin;
}

absl::Status ReadUser(const NamedEntry& entry, Connection& connection) {
  doc::Reader read(entry.path);
  const Value& user = *entry.value;
  connection.certificate = ReadPem(entry, "client-certificate", read);
  connection.key = ReadPem(entry, "client-key", read);
  if (connection.certificate.given() && !connection.key.given()) {
    read.Fail(user.place(), "client-certificate needs client-key");
  }
  connection.token = {read.Text(user["token"]),
                      RelativeTo(entry.path, read.Text(user["tokenFile"]))};
  connection.impersonated_user = read.Text(user["as"]);
  if (!user["exec"].is_null() && !connection.token.given()) {
    connection.exec = ReadExec(user["exec"], entry.path, read);
  }
  for (const char* key : {"auth-provider", "username", "as-groups"}) {
    if (user[key].is_null()) continue;
    read.Fail(user[key], "not supported; use a token, a client certificate or an exec plugin");
  }
  return read.status();
}

}  // namespace

absl::StatusOr<std::string> Material::Read() const {
  if (file.empty()) return data;
  return ReadFile(file);
}

absl::StatusOr<Connection> LoadKubeconfigs(const std::vector<std::string>& paths) {
  std::vector<KubeconfigFile> files;
  std::string current;
  for (const std::string& path : paths) {
    NODEFIT_ASSIGN_OR_RETURN(std::vector<Value> documents, ReadObjects(path));
    if (documents.empty()) continue;
    if (current.empty()) current = documents[0]["current-context"].text();
    files.push_back({path, std::move(documents[0])});
  }
  if (current.empty()) {
    return absl::InvalidArgumentError(absl::StrJoin(paths, ", ") + ": current-context is not set");
  }
  NODEFIT_ASSIGN_OR_RETURN(const NamedEntry context, FindEntry(files, "context", current));
  const Value& names = *context.value;
  Connection connection;
  if (!names["namespace"].text().empty()) connection.default_namespace = names["namespace"].text();
  NODEFIT_ASSIGN_OR_RETURN(const NamedEntry cluster,
                           FindEntry(files, "cluster", names["cluster"].text()));
  NODEFIT_RETURN_IF_ERROR(ReadCluster(cluster, connection));
  if (names["user"].text().empty()) return connection;
  NODEFIT_ASSIGN_OR_RETURN(const NamedEntry user, FindEntry(files, "user", names["user"].text()));
  NODEFIT_RETURN_IF_ERROR(ReadUser(user, connection));
  return connection;
}

absl::StatusOr<Connection> InClusterConnection(const std::string& folder) {
  std::string host = Environment("KUBERNETES_SERVICE_HOST");
  const std::string port = Environment("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return absl::NotFoundError("found no kubeconfig and no service account; give --kubeconfig");
  }
  if (absl::StrContains(host, ':')) host = absl::StrCat("[", host, "]");
  Connection connection{.server = absl::StrCat("https://", host, ":", port),
                        .ca = {.file = folder + "/ca.crt"},
                        .token = {.file = folder + "/token"}};
  NODEFIT_RETURN_IF_ERROR(connection.token.Read().status());
  if (const absl::StatusOr<std::string> own = ReadFile(folder + "/namespace"); own.ok()) {
    connection.default_namespace = std::string(absl::StripAsciiWhitespace(*own));
  }
  return connection;
}

absl::StatusOr<Connection> FindConnection(const std::string& kubeconfig) {
  if (!kubeconfig.empty()) return LoadKubeconfigs({kubeconfig});
  std::vector<std::string> paths = doc::SplitList(Environment("KUBECONFIG"), ':');
  if (paths.empty()) paths.push_back(Environment("HOME") + "/.kube/config");
  std::erase_if(paths, [](const std::string& path) { return access(path.c_str(), F_OK) != 0; });
  return paths.empty() ? InClusterConnection() : LoadKubeconfigs(paths);
}

}  // namespace nodefit::kube
