// Names, headers, credentials and what is remembered of hosts.

#include <set>

#include "absl/strings/escaping.h"
#include "extender/io/system/pacing.h"
#include "extender/registry/oci/headers.h"
#include "extender/registry/oci/keyring.h"
#include "extender/registry/oci/registry_state.h"
#include "gtest/gtest.h"
#include "test/support/fixtures.h"

namespace nodefit::oci {
namespace {

using test::Must;
using Texts = std::vector<std::string>;

TEST(Reference, FillsInTheDefaults) {
  const std::string digest = "@" + matcher::DigestOf("");
  for (const auto& [text, whole] : std::map<std::string, std::string>{
           {"nginx", "docker.io/library/nginx:latest"},
           {"team/a__b--c.d:V_1.0", "docker.io/team/a__b--c.d:V_1.0"},
           {"index.docker.io/nginx:1", "docker.io/library/nginx:1"},
           {"localhost:5000", "docker.io/library/localhost:5000"},
           {"localhost/app", "localhost/app:latest"},
           {"Host/app", "host/app:latest"},
           {"[fd00::1]:5000/app" + digest, "[fd00::1]:5000/app" + digest},
           {"a.test/app:1" + digest, "a.test/app:1" + digest}}) {
    EXPECT_EQ(Must(Reference::Parse(text)).ToString(), whole);
  }
}

TEST(Reference, RefusesWhatCouldChangeAUrl) {
  for (const std::string& text :
       Texts{"", "App", "app:", "app:-1", "app:a?b", "a.test/", "a.test//b", "a.test/../b", "a___b",
             "a.test:x/b", "a.test#/b", "u@a.test/b", "https://a.test/b", "app@sha256:abc", " app",
             "a.test/" + std::string(256, 'a'), "app:" + std::string(129, 'a')}) {
    EXPECT_FALSE(Reference::Parse(text).ok()) << text;
  }
}

TEST(Headers, ChallengesMayHoldQuotedCommas) {
  const std::vector<Challenge> challenges = ParseChallenges(
      R"(Basic realm="a \"b\"", BEARER Realm="https://a.test/t",scope="r:a:pull,push", service=s)");
  ASSERT_EQ(challenges.size(), 2);
  EXPECT_EQ(challenges[0].parameters.at("realm"), "a \"b\"");
  EXPECT_EQ(challenges[1].scheme, "bearer");
  EXPECT_EQ(challenges[1].parameters,
            (std::map<std::string, std::string>{
                {"realm", "https://a.test/t"}, {"scope", "r:a:pull,push"}, {"service", "s"}}));
  EXPECT_TRUE(ParseChallenges(R"(, ="\)").empty());
}

TEST(Headers, OnlyTheNextLinkIsFollowed) {
  EXPECT_EQ(NextLink(R"(</a>; rel="prev"; title="rel=next, x", </b?c=1,2>;REL="last Next")"),
            "/b?c=1,2");
  EXPECT_EQ(NextLink("</a>; rel=next"), "/a");
  EXPECT_EQ(NextLink("</a>; rel=nextish, <"), "");
}

TEST(Keyring, MatchesAsTheKubeletDoes) {
  for (const auto& [key, image, matches] : std::vector<std::tuple<std::string, std::string, bool>>{
           {"*.a.test", "x.a.test/app", true},
           {"*.a.test", "y.x.a.test/app", false},
           {"*.a.test", "a.test/app", false},
           {"a.test", "a.test.evil.test/app", false},
           {"a.test", "a.test:443/app", false},
           {"a.test:5000", "a.test:5000/app", true},
           {"a.test/team", "a.test/team2/app", true},
           {"a.test/team", "a.test/other", false},
           {"https://a.test/v2/team", "a.test/team/app", true},
           {"https://index.docker.io/v1/", "nginx", true},
           {"[fd00::1]:5000", "[fd00::1]:5000/app", true}}) {
    EXPECT_EQ(KeyMatches(key, Must(Reference::Parse(image))), matches) << key << " " << image;
  }
}

doc::Value PullSecret(const std::string& type, const std::string& json) {
  return doc::Value::Map()
      .SetText("type", "kubernetes.io/" + type)
      .Set("data", doc::Value::Map().SetText("." + type, absl::Base64Escape(json)));
}

TEST(Keyring, GivesEveryMatchOfBothSecretTypesMostSpecificFirst) {
  Keyring keyring;
  // The auth is "b:c:d" without its padding.
  ASSERT_TRUE(keyring
                  .AddPullSecret(PullSecret("dockerconfigjson", R"({"auths": {
                      "a.test": {"username": "outranked", "auth": "YjpjOmQ"},
                      "a.test/te": {"identitytoken": "ignored"}}})"))
                  .ok());
  const std::string legacy = R"({"a.test/team": {"Username": "u", "PASSWORD": "p"}})";
  ASSERT_TRUE(keyring.AddPullSecret(PullSecret("dockercfg", legacy)).ok());
  ASSERT_TRUE(keyring.AddPullSecret(PullSecret("tls", legacy)).ok());
  EXPECT_TRUE(keyring.Find(Must(Reference::Parse("a.test/team/app"))) ==
              (std::vector<Credential>{{"u", "p"}, {"b", "c:d"}}));

  for (const char* broken : {"s3cret", R"({"a.test": {"auth": "s3cret!"}})"}) {
    const absl::Status status = keyring.AddPullSecret(PullSecret("dockercfg", broken));
    EXPECT_FALSE(status.ok());
    EXPECT_EQ(status.message().find("s3cret"), std::string::npos);
  }
}

TEST(RegistryState, TheBreakerOpensForSeveralRepositoriesAndLetsAProbeThrough) {
  RegistryState memory;
  absl::Time now = absl::UnixEpoch();
  const auto fail = [&](const char* repository) {
    memory.NoteFailure("host", repository, absl::UnavailableError("down"), now);
  };
  const auto admits = [&](const char* host) { return memory.Admit(host, "me", now).ok(); };
  for (const char* repository : {"a", "a", "a", "a", "b"}) fail(repository);
  EXPECT_TRUE(admits("host"));
  fail("c");
  EXPECT_FALSE(admits("host"));
  EXPECT_TRUE(admits("other"));
  now += RegistryState::kLongestOpen;
  EXPECT_TRUE(admits("host"));
  now += absl::Seconds(1);  // The probe hangs.
  EXPECT_FALSE(admits("host"));
  memory.NoteAnswer("host");
  fail("a");
  EXPECT_TRUE(admits("host"));
}

TEST(RegistryState, PausesAndTokensBelongToOneCredentialAndExpire) {
  RegistryState memory;
  const absl::Time now = absl::UnixEpoch();
  const absl::Time later = now + absl::Minutes(1);
  memory.Throttle("alice", later);
  EXPECT_TRUE(absl::IsResourceExhausted(memory.Admit("host", "alice", now)));
  EXPECT_TRUE(memory.Admit("host", "bob", now).ok());
  EXPECT_TRUE(memory.Admit("host", "alice", later).ok());
  memory.KeepAuthorization("alice", "app", "Bearer t", later);
  EXPECT_EQ(memory.Authorization("alice", "app", now), "Bearer t");
  EXPECT_EQ(memory.Authorization("bob", "app", now), "");
  EXPECT_EQ(memory.Authorization("alice", "other", now), "");
  EXPECT_EQ(memory.Authorization("alice", "app", later), "");
}

TEST(Backoff, DoublesWithJitterUpToALimit) {
  for (const auto& [failures, most] : std::map<int, int>{{1, 1}, {2, 2}, {4, 8}, {1000, 30}}) {
    std::set<absl::Duration> seen;
    for (int i = 0; i < 50; ++i)
      seen.insert(Backoff(failures, absl::Seconds(1), absl::Seconds(30)));
    EXPECT_GT(seen.size(), 1);
    EXPECT_GE(*seen.begin(), absl::Seconds(most) / 2);
    EXPECT_LE(*seen.rbegin(), absl::Seconds(most));
  }
}

}  // namespace
}  // namespace nodefit::oci
