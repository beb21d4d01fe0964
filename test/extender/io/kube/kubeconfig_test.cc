#include "extender/io/kube/kubeconfig.h"

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "test/support/fixtures.h"

namespace nodefit::kube {
namespace {

using test::Must;

std::string Kubeconfig(const std::string& cluster, const std::string& user) {
  return absl::StrCat(
      "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u, namespace: ns}}]\n",
      "clusters: [{name: c, cluster: {server: 'https://api.test/prefix/', ", cluster, "}}]\n",
      "users: [{name: u, user: {", user, "}}]\n");
}

TEST(Kubeconfig, TheFirstEntryWinsWholeAndPathsFollowTheirFile) {
  const test::TempDir folder;
  const Connection connection = Must(LoadKubeconfigs(
      {folder.Write("empty", ""),
       folder.Write("a/config",
                    "users: [{name: u, user: {exec: {apiVersion: v, command: bin/login, "
                    "args: [x], env: [{name: A, value: b}]}}}]"),
       folder.Write("b/config", Kubeconfig("certificate-authority: ca.crt", "token: later")),
       folder.Write("c/config", "current-context: later")}));
  EXPECT_EQ(connection.server, "https://api.test/prefix");
  EXPECT_EQ(connection.default_namespace, "ns");
  EXPECT_EQ(connection.ca.file, folder.path() + "/b/ca.crt");
  EXPECT_FALSE(connection.token.given());
  const Subprocess& plugin = connection.exec.value().process;
  EXPECT_EQ(plugin.argv, (std::vector<std::string>{folder.path() + "/a/bin/login", "x"}));
  EXPECT_EQ(plugin.environment.at("A"), "b");
}

TEST(Kubeconfig, MistakesAreNamedAndSecretsAreNot) {
  const test::TempDir folder;
  for (const auto& [text, said] : std::vector<std::pair<std::string, std::string>>{
           {"kind: Config", "current-context is not set"},
           {"current-context: y", "no context named"},
           {Kubeconfig("certificate-authority: a, certificate-authority-data: YQ==", ""),
            "not both"},
           {Kubeconfig("certificate-authority: a, insecure-skip-tls-verify: true", ""),
            "cannot be used with"},
           {Kubeconfig("", "client-certificate: a"), "needs client-key"},
           {Kubeconfig("", "client-key-data: s3cret!"), "expected base64"},
           {Kubeconfig("", "username: a, password: s3cret, token: s3cret"), "not both"},
           {Kubeconfig("tls-server-name: a/b", ""), "config:3:"},
           {Kubeconfig("tls-server-name: 'a:443'", ""), "without a port"},
           {Kubeconfig("", "as-groups: [a]"), "need `as`"},
           {Kubeconfig("", "as: a, as-groups: b"), "as-groups: expected a list"},
           {Kubeconfig("", R"(as: a, as-groups: ["b\r\nHost: c"])"), "control character"},
           {Kubeconfig("", "auth-provider: {name: gcp, config: {access-token: s3cret}}"),
            "gke-gcloud-auth-plugin"},
           {Kubeconfig("", "auth-provider: {name: oidc}, exec: {command: a}"), "not both"},
           {Kubeconfig("", "exec: {command: a, apiVersion: v, interactiveMode: Nevr}"), "Never"},
           {Kubeconfig("", "exec: {command: a}"), "apiVersion"}}) {
    const std::string error = test::ErrorOf(LoadKubeconfigs({folder.Write("config", text)}));
    EXPECT_TRUE(absl::StrContains(error, said)) << error;
    EXPECT_FALSE(absl::StrContains(error, "s3cret")) << error;
  }
}

TEST(Kubeconfig, AnExpiredIdTokenIsReadAgainFromItsFile) {
  const test::TempDir folder;
  const auto expiring_at = [](int second) {
    return absl::StrCat("h.", absl::WebSafeBase64Escape(absl::StrCat("{\"exp\":", second, "}")),
                        ".s");
  };
  const auto store = [&](const std::string& token) {
    return folder.Write(
        "config",
        Kubeconfig("", "auth-provider: {name: oidc, config: {id-token: '" + token + "'}}"));
  };
  const OidcLogin empty = Must(LoadKubeconfigs({store("")})).oidc.value();
  EXPECT_TRUE(
      absl::StrContains(test::ErrorOf(empty.TokenAt(absl::UnixEpoch())), "there is no id-token"));

  const OidcLogin login = Must(LoadKubeconfigs({store(expiring_at(60))})).oidc.value();
  store(expiring_at(120));
  EXPECT_EQ(Must(login.TokenAt(absl::FromUnixSeconds(59))), expiring_at(60));
  EXPECT_EQ(Must(login.TokenAt(absl::FromUnixSeconds(60))), expiring_at(120));
  const std::string error = test::ErrorOf(login.TokenAt(absl::FromUnixSeconds(120)));
  EXPECT_TRUE(absl::StrContains(
      error, "config:4:26: auth-provider: the id-token expired at 1970-01-01T00:02:00Z; run"))
      << error;
}

TEST(Kubeconfig, InClusterFollowsTheRotatedToken) {
  const test::TempDir folder;
  setenv("KUBERNETES_SERVICE_HOST", "fd00::1", 1);
  setenv("KUBERNETES_SERVICE_PORT", "443", 1);
  EXPECT_FALSE(InClusterConnection(folder.path()).ok());
  folder.Write("token", "first");
  folder.Write("namespace", "own\n");
  const Connection connection = Must(InClusterConnection(folder.path()));
  EXPECT_EQ(connection.server, "https://[fd00::1]:443");
  EXPECT_EQ(connection.default_namespace, "own");
  EXPECT_EQ(connection.ca.file, folder.path() + "/ca.crt");
  folder.Write("token", "second");
  EXPECT_EQ(Must(connection.token.Read()), "second");
  unsetenv("KUBERNETES_SERVICE_HOST");
  unsetenv("KUBERNETES_SERVICE_PORT");
  EXPECT_TRUE(absl::IsNotFound(InClusterConnection(folder.path()).status()));
}

}  // namespace
}  // namespace nodefit::kube
