#include "matcher/declared/catalog.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/declared/quantity.h"
#include "matcher/doc/json_cursor.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(DeclaredCatalog, GivesTheFeaturesOfEveryCase) {
  const DeclaredCatalog catalog;
  const std::vector<doc::Value> cases = test::Cases("declared.jsonl");
  ASSERT_EQ(cases.size(), 79);
  for (const doc::Value& each : cases) {
    const std::optional<Version> newest;
    EXPECT_EQ(each["oldPod"].is_null() ? catalog.ForScheduling(each["pod"], newest)
                                       : catalog.ForUpdate(each["oldPod"], each["pod"], newest),
              each["requires"].Texts())
        << each["id"].text();
  }
}

TEST(DeclaredCatalog, InfersAFeatureOnlyWithinItsVersions) {
  DeclaredCatalog catalog;
  catalog.Add(
      {.name = "Ipc", .scheduling = {{"hostIPC"}}, .max_version = Version::Parse("1.35.2")});
  const doc::Value pod = test::Yaml("spec: {hostNetwork: true, hostUsers: false, hostIPC: true}");
  EXPECT_THAT(catalog.ForScheduling(pod, Version::Parse("v1.35.2-eks")), ElementsAre("Ipc"));
  EXPECT_THAT(catalog.ForScheduling(pod, Version::Parse("v1.35.3")), IsEmpty());
  EXPECT_THAT(catalog.ForScheduling(pod, Version::Parse("v1.36.0")),
              ElementsAre("UserNamespacesHostNetworkSupport"));

  const doc::Value one = test::Yaml("spec: {containers: [{resources: {requests: {cpu: 1}}}]}");
  const doc::Value two = test::Yaml("spec: {containers: [{resources: {requests: {cpu: 2}}}]}");
  EXPECT_THAT(catalog.ForUpdate(one, two, Version::Parse("1.35")),
              ElementsAre("GuaranteedQoSPodCPUResize"));
  EXPECT_THAT(catalog.ForUpdate(one, two, Version::Parse("1.36")), IsEmpty());
}

std::string PodWithKeyType(absl::string_view type) {
  return absl::StrCat(R"({"spec": {"volumes": [{"emptyDir": {}}, {"projected": {"sources": [)",
                      R"({"configMap": {}}, {"podCertificate": {"keyType": ")", type, "\"}}]}}]}}");
}

TEST(DeclaredCatalog, AnMldsaCertificateNeedsItsFeatureFrom138) {
  const DeclaredCatalog catalog;
  const std::optional<Version> server = Version::Parse("1.38");
  const doc::Value classic = test::Yaml(PodWithKeyType("ED25519"));
  EXPECT_THAT(catalog.ForScheduling(classic, server), IsEmpty());
  for (const char* type : {"MLDSA44", "MLDSA65", "MLDSA87"}) {
    const doc::Value pod = test::Yaml(PodWithKeyType(type));
    EXPECT_THAT(catalog.ForScheduling(pod, server), ElementsAre("PodCertificateMLDSA"));
    EXPECT_THAT(catalog.ForScheduling(pod, Version::Parse("1.37.9")), IsEmpty());
    EXPECT_THAT(catalog.ForUpdate(classic, pod, server), ElementsAre("PodCertificateMLDSA"));
    EXPECT_THAT(catalog.ForUpdate(pod, pod, server), IsEmpty());
  }
}

// Nearly every Pod has a projected volume, for its token.
TEST(DeclaredCatalog, VolumesAreParsedOnlyIfTheyMayNeedAFeature) {
  doc::Selection fields;
  fields.Add("spec.volumes", {"reference"});
  DeclaredCatalog().AddSchedulingFields(fields);
  const auto volumes = [&](const std::string& pod) {
    return test::Must(doc::JsonCursor(pod).ReadSelected(fields))["spec"]["volumes"].items().size();
  };
  EXPECT_EQ(volumes(PodWithKeyType("ED25519")), 0);
  EXPECT_EQ(volumes(PodWithKeyType("MLDSA65")), 2);
  EXPECT_EQ(volumes(R"({"spec": {"volumes": [{"image": {"reference": "a"}}]}})"), 1);
}

TEST(PodCondition, LooksIntoListsWithOrWithoutBrackets) {
  const doc::Value spec = test::Yaml("containers: [{args: [a], ports: [{protocol: SCTP}]}]");
  for (const char* path : {"containers[].ports[].protocol", "containers.ports.protocol"}) {
    EXPECT_TRUE((PodCondition{path, "SCTP"}.Holds(spec))) << path;
    EXPECT_FALSE((PodCondition{path, "UDP"}.Holds(spec))) << path;
  }
  EXPECT_TRUE((PodCondition{"containers.args", "a"}.Holds(spec)));
}

TEST(Quantity, IsComparedExactly) {
  using Pairs = std::vector<std::pair<const char*, const char*>>;
  for (const auto& [a, b] : Pairs{{"1", "1000m"},
                                  {"1Gi", "1024Mi"},
                                  {"1e9", "1G"},
                                  {"1E3", "1k"},
                                  {"1E", "1e18"},
                                  {"1.5Ki", "1536"},
                                  {"-0", "0.0Mi"},
                                  {"0.1n", "1n"},
                                  {"1e-2000000000", "1n"},
                                  {"9Ei", "9223372036854775807"}}) {
    EXPECT_TRUE(SameQuantity(a, b)) << a << " " << b;
  }
  for (const auto& [a, b] : Pairs{{"1G", "1Gi"},
                                  {"9007199254740993", "9007199254740992"},
                                  {"1", "-1"},
                                  {"1K", "1k"},
                                  {"", "0"}}) {
    EXPECT_FALSE(SameQuantity(a, b)) << a << " " << b;
  }
}

}  // namespace
}  // namespace nodefit::matcher
