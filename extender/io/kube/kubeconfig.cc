#include "extender/io/kube/kubeconfig.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "extender/io/http_client/url.h"
#include "extender/io/system/files.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/doc/reader.h"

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
  std::string name;
  const Value* value;
};

absl::StatusOr<NamedEntry> FindEntry(const std::vector<KubeconfigFile>& files,
                                     const std::string& kind, const std::string& name) {
  for (const KubeconfigFile& file : files) {
    for (const Value& entry : file.content[kind + "s"].items()) {
      if (entry["name"].text() == name) return NamedEntry{file.path, name, &entry[kind]};
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat(files[0].path, ": there is no ", kind, " named ", Quoted(name)));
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

// The name becomes the host of a URL, so it must be nothing more than that.
std::string ReadTlsServerName(const Value& value, doc::Reader& read) {
  std::string name = read.Text(value);
  if (name.empty()) return name;
  const absl::StatusOr<net::Url> url = net::Url::Parse("https://" + net::BracketIfIpv6(name));
  if (!url.ok() || name.find_first_of("/?#@") != std::string::npos) {
    read.Fail(value, "expected a host name or address, without a port");
  }
  return name;
}

absl::Status ReadCluster(const NamedEntry& entry, Connection& connection) {
  doc::Reader read(entry.path);
  const Value& cluster = *entry.value;
  connection.server = std::string(absl::StripSuffix(read.RequiredText(cluster, "server"), "/"));
  if (!absl::StrContains(connection.server, "://")) connection.server.insert(0, "https://");
  read.Check(cluster["server"], net::Url::Parse(connection.server).status());
  connection.proxy = read.Text(cluster["proxy-url"]);
  connection.tls_server_name = ReadTlsServerName(cluster["tls-server-name"], read);
  connection.ca = ReadPem(entry, "certificate-authority", read);
  connection.insecure = read.Bool(cluster["insecure-skip-tls-verify"], false);
  if (connection.insecure && connection.ca.given()) {
    read.Fail(cluster["insecure-skip-tls-verify"], "cannot be used with a certificate authority");
  }
  connection.disable_compression = read.Bool(cluster["disable-compression"], false);
  for (const Value& extension : read.List(cluster["extensions"])) {
    if (extension["name"].text() == "client.authentication.k8s.io/exec") {
      connection.exec_config = extension["extension"];
    }
  }
  return read.status();
}

ExecPlugin ReadExec(const Value& exec, const std::string& path, doc::Reader& read) {
  ExecPlugin plugin{.process = {.argv = read.Texts(exec["args"])},
                    .api_version = read.RequiredText(exec, "apiVersion"),
                    .wants_cluster_info = read.Bool(exec["provideClusterInfo"], false),
                    .install_hint = read.Text(exec["installHint"])};
  if (const Value& mode = exec["interactiveMode"]; !read.Text(mode).empty()) {
    plugin.may_read_terminal = read.Choice(mode, {"Never", "IfAvailable", "Always"}) != 0;
  }
  const std::string command = read.RequiredText(exec, "command");
  plugin.process.argv.insert(plugin.process.argv.begin(),
                             absl::StrContains(command, '/') ? RelativeTo(path, command) : command);
  for (const Value& variable : read.List(exec["env"])) {
    plugin.process.environment[read.RequiredText(variable, "name")] = read.Text(variable["value"]);
  }
  return plugin;
}

OidcLogin ReadAuthProvider(const NamedEntry& entry, doc::Reader& read) {
  const Value& provider = read.Map((*entry.value)["auth-provider"]);
  const std::string name = read.RequiredText(provider, "name");
  if (name != "oidc") {
    read.Fail(provider, absl::StrCat(Quoted(name),
                                     " is not supported, as in kubectl; use an exec plugin, such "
                                     "as gke-gcloud-auth-plugin for gcp or kubelogin for azure"));
  }
  return {.id_token = read.Text(read.Map(provider["config"])["id-token"]),
          .file = entry.path,
          .user = entry.name,
          .place = provider.key_place()};
}

// A token that is no JWT, or names no expiry, is left for the server to judge.
absl::Time ExpiryOfJwt(absl::string_view token) {
  const std::vector<absl::string_view> parts = absl::StrSplit(token, '.');
  std::string claims;
  if (parts.size() != 3 || !absl::WebSafeBase64Unescape(parts[1], &claims)) {
    return absl::InfiniteFuture();
  }
  const std::optional<int64_t> seconds =
      doc::ParseJson(claims).value_or(Value())["exp"].AsInteger();
  return seconds ? absl::FromUnixSeconds(*seconds) : absl::InfiniteFuture();
}

// What the login's file holds now; empty if it can no longer be read.
std::string StoredIdToken(const OidcLogin& login) {
  const std::vector<KubeconfigFile> files = {
      {login.file, ReadDocument(login.file).value_or(Value())}};
  const absl::StatusOr<NamedEntry> user = FindEntry(files, "user", login.user);
  return user.ok() ? (*user->value)["auth-provider"]["config"]["id-token"].text() : "";
}

net::Headers ReadImpersonation(const Value& user, doc::Reader& read) {
  net::Headers headers;
  const auto add = [&](const std::string& name, const Value& value) {
    const std::string text = read.Text(value);
    if (std::any_of(text.begin(), text.end(), absl::ascii_iscntrl)) {
      read.Fail(value, "a name to impersonate cannot hold a control character");
    }
    headers.emplace(name, text);
  };
  if (!read.Text(user["as-uid"]).empty()) add("Impersonate-Uid", user["as-uid"]);
  for (const Value& group : read.List(user["as-groups"])) add("Impersonate-Group", group);
  for (const Value& extra : read.Map(user["as-user-extra"]).members()) {
    for (const Value& value : read.List(extra)) {
      add("Impersonate-Extra-" + net::Escape(extra.key()), value);
    }
  }
  if (!read.Text(user["as"]).empty()) {
    add("Impersonate-User", user["as"]);
  } else if (!headers.empty()) {
    read.Fail(user.place(), "as-uid, as-groups and as-user-extra need `as`, the user to act as");
  }
  return headers;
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
  connection.impersonation = ReadImpersonation(user, read);
  if (const std::string name = read.Text(user["username"]); !name.empty()) {
    if (connection.token.given()) read.Fail(user["username"], "give this or a token, not both");
    connection.basic_login = absl::StrCat(name, ":", read.Text(user["password"]));
  }
  // As in kubectl, a token or password in the file wins over the ways of fetching one.
  const bool has_login = connection.token.given() || !connection.basic_login.empty();
  if (!user["auth-provider"].is_null()) {
    if (!user["exec"].is_null()) read.Fail(user["exec"], "give this or auth-provider, not both");
    OidcLogin login = ReadAuthProvider(entry, read);
    if (!has_login) connection.oidc = std::move(login);
  } else if (!user["exec"].is_null() && !has_login) {
    connection.exec = ReadExec(user["exec"], entry.path, read);
  }
  return read.status();
}

}  // namespace

absl::StatusOr<std::string> Material::Read() const {
  if (file.empty()) return data;
  return ReadFile(file);
}

absl::StatusOr<std::string> OidcLogin::TokenAt(absl::Time now) const {
  if (!id_token.empty() && now < ExpiryOfJwt(id_token)) return id_token;
  std::string token = StoredIdToken(*this);
  if (token.empty()) token = id_token;
  const absl::Time expiry = ExpiryOfJwt(token);
  if (!token.empty() && now < expiry) return token;
  const std::string fault =
      token.empty() ? "there is no id-token" : "the id-token expired at " + Timestamp(expiry);
  return absl::UnauthenticatedError(absl::StrCat(
      doc::Locate(file, place), ": auth-provider: ", fault,
      "; run `kubectl get --raw /version` with this kubeconfig, which stores a new one, or use an "
      "exec plugin such as kubelogin"));
}

absl::StatusOr<Connection> LoadKubeconfigs(const std::vector<std::string>& paths,
                                           const std::string& context_name) {
  std::vector<KubeconfigFile> files;
  std::string current = context_name;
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
  const std::string host = Environment("KUBERNETES_SERVICE_HOST");
  const std::string port = Environment("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return absl::NotFoundError("found no kubeconfig and no service account; give --kubeconfig");
  }
  Connection connection{.server = absl::StrCat("https://", net::BracketIfIpv6(host), ":", port),
                        .ca = {.file = folder + "/ca.crt"},
                        .token = {.file = folder + "/token"}};
  NODEFIT_RETURN_IF_ERROR(connection.token.Read().status());
  if (const absl::StatusOr<std::string> own = ReadFile(folder + "/namespace"); own.ok()) {
    connection.default_namespace = std::string(absl::StripAsciiWhitespace(*own));
  }
  return connection;
}

absl::StatusOr<Connection> FindConnection(const std::string& kubeconfig,
                                          const std::string& context_name) {
  if (!kubeconfig.empty()) return LoadKubeconfigs({kubeconfig}, context_name);
  std::vector<std::string> paths = SplitList(Environment("KUBECONFIG"), ':');
  if (paths.empty()) paths.push_back(Environment("HOME") + "/.kube/config");
  std::erase_if(paths, [](const std::string& path) { return access(path.c_str(), F_OK) != 0; });
  if (!paths.empty()) return LoadKubeconfigs(paths, context_name);
  if (context_name.empty()) return InClusterConnection();
  return absl::NotFoundError("found no kubeconfig for --context; give --kubeconfig");
}

}  // namespace nodefit::kube
