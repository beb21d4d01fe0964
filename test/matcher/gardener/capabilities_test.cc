#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "matcher/gardener/landscape.h"
#include "matcher/gardener/selection.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

using test::ErrorOf;
using test::Must;
using test::Yaml;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr absl::Time kNewYear2026 = absl::FromUnixSeconds(1'767'225'600);

Capabilities CapabilitiesFrom(const doc::Value& map) {
  Capabilities capabilities;
  for (const doc::Value& member : map.members()) capabilities[member.key()] = member.Texts();
  return capabilities;
}

doc::Value ExampleProfile() {
  return Yaml(test::FileContents(test::SourcePath("manifests/examples/gardener/profile.yaml")));
}

doc::Value ShootOf(absl::string_view workers) {
  return Yaml(
      absl::StrCat("spec: {kubernetes: {version: 1.33.2}, provider: {workers: [", workers, "]}}"));
}

WorkerPool PoolOf(absl::string_view fields) {
  return Must(ParseWorkerPools(ShootOf(absl::StrCat("{name: p, ", fields, "}")), "s")).at(0);
}

// A profile without definitions: the machine type "m", and the image "os" with these fields.
doc::Value LegacyProfile(absl::string_view image) {
  return Yaml(absl::StrCat("spec: {machineTypes: [{name: m}, {name: a, architecture: arm64}, ",
                           "{name: old, usable: false}], machineImages: [{name: os, ", image,
                           "}]}"));
}

std::string Summary(const Selection& selection) {
  if (!selection.error.empty()) return selection.error;
  return selection.version + (selection.flavor ? absl::StrCat("#", *selection.flavor) : "");
}

std::string Chosen(const doc::Value& profile, absl::string_view pool) {
  return Summary(SelectImage(Must(ParseCloudProfile(profile, "p")), PoolOf(pool), kNewYear2026));
}

TEST(Capabilities, AgreeWithGardenerOnEveryCase) {
  const std::vector<doc::Value> cases = test::Cases("capabilities.jsonl");
  ASSERT_EQ(cases.size(), 350);
  for (const doc::Value& each : cases) {
    SCOPED_TRACE(each["id"].text());
    CapabilityDefinitions definitions;
    for (const doc::Value& definition : each["definitions"].items()) {
      definitions.push_back({definition["name"].text(), definition["values"].Texts()});
    }
    const Capabilities type = CapabilitiesFrom(each["machineType"]);
    std::vector<Capabilities> flavors;
    std::vector<std::string> compatible;
    for (const doc::Value& flavor : each["flavors"].items()) {
      flavors.push_back(CapabilitiesFrom(flavor));
      compatible.emplace_back(FirstConflict(flavors.back(), type, definitions) ? "false" : "true");
    }
    EXPECT_EQ(compatible, each["compatible"].Texts());
    const absl::StatusOr<size_t> best = BestFlavor(flavors, type, definitions);
    EXPECT_EQ(best.ok() ? absl::StrCat(*best) : "", each["best"].text());
  }
}

TEST(Capabilities, ListPositionNeverBreaksATie) {
  const CapabilityDefinitions definitions = {{"net", {"a", "b"}}};
  const std::vector<Capabilities> flavors = {{{"net", {"b", "a"}}}, {}};
  EXPECT_THAT(ErrorOf(BestFlavor(flavors, {}, definitions)), HasSubstr("flavors 0 and 1"));
}

TEST(SemVer, OrdersByPrecedence) {
  const std::vector<const char*> ascending = {"1.0.0-2",  "1.0.0-10", "1.0.0-a", "1.0.0-a.1",
                                              "v1+build", "1.02",     "1.10.0"};
  for (size_t i = 1; i < ascending.size(); ++i) {
    EXPECT_TRUE(SemVer::Parse(ascending[i - 1]).value() < SemVer::Parse(ascending[i]).value()) << i;
  }
  for (const char* bad : {"", "latest", "1.2.3.4", "1..2", "1.2-", "1.x", "99999999999999999999"}) {
    EXPECT_FALSE(SemVer::Parse(bad)) << bad;
  }
}

TEST(SemVer, Constraints) {
  const Version kubelet = *Version::Parse("1.30.4");
  for (const char* yes : {">= 1.30", "<=1.30", "1.30.x", "~1.30.1", "^1.2", "*", "> 1.29, < 1.31",
                          "1.28 - 1.30", "< 1.20 || = 1.30.4", "!= 1.31"}) {
    EXPECT_TRUE(VersionConstraint::Parse(yes).value().Allows(kubelet)) << yes;
  }
  for (const char* no : {"> 1.30", "< 1.30", "~1.29", "^0.30", "!=1.30", "1.28 - 1.29", "1.30.5"}) {
    EXPECT_FALSE(VersionConstraint::Parse(no).value().Allows(kubelet)) << no;
  }
  for (const char* bad : {"", ">=", "new", "1.2 ||", ">> 1", "- 1"}) {
    EXPECT_FALSE(VersionConstraint::Parse(bad)) << bad;
  }
}

TEST(CloudProfile, NamesEachMistakeAndItsPlace) {
  const std::string valid = R"(kind: CloudProfile
spec:
  machineCapabilities:
  - {name: architecture, values: [amd64, arm64]}
  - {name: net, values: [fast, slow]}
  machineTypes:
  - {name: m, capabilities: {architecture: [amd64]}}
  machineImages:
  - name: os
    versions:
    - {version: 1.0.0, capabilityFlavors: [{architecture: [arm64], net: [fast]}]}
)";
  ASSERT_EQ(ErrorOf(ParseCloudProfile(Yaml(valid), "p")), "OK");
  const std::string long_name = "name: " + std::string(64, 'x');
  const std::vector<std::array<absl::string_view, 3>> mistakes = {
      {"CloudProfile", "Shoot", "p:1:7: kind: expected CloudProfile"},
      {"name: net", "name: architecture", "p:5:12: name: \"architecture\" is listed twice"},
      {"name: architecture", "name: arch", "architecture must be defined"},
      {"[amd64, arm64]", "[amd64, s390x]", "expected amd64 or arm64"},
      {"[fast, slow]", "[]", "net has no values"},
      {"[fast, slow]", "[fast, fast]", "listed twice"},
      {"[fast, slow]", "[fast, -slow]", "start and end with"},
      {"name: net", "name: gardener-gpu", "gardener- is reserved"},
      {"name: net", "name: gardener-boot-type", "has no value \"fast\""},
      {"name: m", long_name, "at most 63"},
      {"name: os", "name: o/s", "at most 63"},
      {"net: [fast]", "nett: [fast]", "did you mean \"net\"?"},
      {"net: [fast]", "net: [medium]", "has no value \"medium\""},
      {"net: [fast]", "net: fast", "expected a list"},
      {"net: [fast]", "net: [fast], net: [slow]", "repeated key"},
      {"[amd64]}", "[amd64, arm64]}", "one at most"},
      {"name: m,", "name: m, architecture: arm64,", "contradicts the capability"},
      {"1.0.0,", "1.0.0, architectures: [amd64],", "contradicts the architectures"},
      {"machineCapabilities", "other", "need spec.machineCapabilities"},
      {"architecture: [arm64], ", "", "this flavor must name one"},
      {"capabilityFlavors", "other", "needs capabilityFlavors"},
      {"capabilityFlavors", "capabilityFlavours", "did you mean"},
      {"  - {name: m,", "  - {name: m}\n  - {name: m,", "\"m\" is listed twice"},
      {"  - name: os",
       "  - {name: os, versions: [{version: 1, architectures: [amd64]}]}\n  - name: os",
       "\"os\" is listed twice"},
      {"    - {v", "    - {version: 1.0.0, architectures: [amd64]}\n    - {v", "listed twice"},
      {"1.0.0", "latest", "not a semantic version"},
      {"versions:", "other:", "os has no versions"},
      {"machineTypes", "other", "spec.machineTypes lists nothing"},
      {"1.0.0,", "1.0.0, classification: expired,", "give an expirationDate"},
      {"1.0.0,", "1.0.0, expirationDate: soon,", "is no time"},
      {"1.0.0,", "1.0.0, kubeletVersionConstraint: new,", "is no constraint"},
      {"1.0.0,", "1.0.0, classification: preview, lifecycle: [{classification: preview}],",
       "cannot be combined"},
      {"1.0.0,", "1.0.0, lifecycle: [{classification: supported}, {classification: preview}],",
       "in the order"},
      {"1.0.0,", "1.0.0, lifecycle: [{classification: preview}, {classification: preview}],",
       "must not repeat"},
      {"1.0.0,",
       "1.0.0, lifecycle: [{classification: preview, startTime: '2026-02-01T00:00:00Z'},"
       " {classification: expired, startTime: '2026-01-01T00:00:00Z'}],",
       "starts before"},
  };
  for (const auto& [from, to, error] : mistakes) {
    EXPECT_THAT(ErrorOf(ParseCloudProfile(Yaml(absl::StrReplaceAll(valid, {{from, to}})), "p")),
                HasSubstr(std::string(error)));
  }
}

TEST(CloudProfile, AStageStartsStrictlyAfterItsTime) {
  const CloudProfile profile = Must(ParseCloudProfile(
      LegacyProfile("versions: [{version: 1, lifecycle: [{classification: supported, "
                    "startTime: '2026-01-01T00:00:00Z'}]}]"),
      "p"));
  const ImageVersion& version = profile.images[0].versions[0];
  EXPECT_EQ(version.ClassificationAt(kNewYear2026), Classification::kUnavailable);
  EXPECT_EQ(version.ClassificationAt(kNewYear2026 + absl::Seconds(1)), Classification::kSupported);
}

TEST(Shoot, SettingsBecomeRequirements) {
  const auto requirements = [](absl::string_view fields) {
    const Capabilities all = RequirementsOf(PoolOf(fields));
    return all.at("gardener-update-type").at(0) + " " + all.at("gardener-boot-type").at(0);
  };
  EXPECT_EQ(requirements("machine: {type: m}"), "rolling standard");
  EXPECT_EQ(requirements("machine: {type: m, secureBoot: true}"), "rolling secure");
  EXPECT_EQ(requirements("machine: {type: m}, updateStrategy: AutoInPlaceUpdate"),
            "in-place standard");
  EXPECT_EQ(requirements("machine: {type: m}, updateStrategy: ManualInPlaceUpdate"),
            "in-place standard");
}

TEST(Shoot, NamesEachMistake) {
  for (const auto& [workers, error] : std::vector<std::pair<const char*, const char*>>{
           {"", "no pools"},
           {"{name: a}", "machine is required"},
           {"{name: a, machine: {type: m}}, {name: a, machine: {type: m}}", "listed twice"},
           {"{name: a, machine: {type: m, secureboot: true}}", "did you mean \"secureBoot\"?"},
           {"{name: a, machine: {type: m, image: {version: 1}}}", "name is required"},
           {"{name: a, machine: {type: m}, updateStrategy: InPlace}", "AutoInPlaceUpdate"}}) {
    EXPECT_THAT(ErrorOf(ParseWorkerPools(ShootOf(workers), "s")), HasSubstr(error));
  }
}

TEST(SelectImage, TypeFlavorAndPoolMustAllAgree) {
  const doc::Value profile = ExampleProfile();
  EXPECT_EQ(Chosen(profile, "machine: {type: general-4}"), "1877.4.0#0");
  EXPECT_EQ(Chosen(profile, "machine: {type: general-4, secureBoot: true}"), "1877.3.0#1");
  EXPECT_EQ(Chosen(profile, "machine: {type: arm-4}, updateStrategy: AutoInPlaceUpdate"),
            "1877.3.0#2");
  EXPECT_EQ(Chosen(profile, "machine: {type: classic-2, secureBoot: true}"),
            "gardener-boot-type: machine type classic-2 has standard, the pool needs secure");
  EXPECT_THAT(Chosen(profile, "machine: {type: arm-4, architecture: amd64}"),
              HasSubstr("architecture: machine type arm-4 has arm64"));
  EXPECT_THAT(Chosen(profile, "machine: {type: arm-4, secureBoot: true}"),
              HasSubstr("1877.3.0 (gardener-boot-type: flavor 2 has standard, the pool needs"));
  EXPECT_THAT(Chosen(profile, "machine: {type: general4}"), HasSubstr("did you mean"));
}

TEST(SelectImage, DefaultsAndChecksVersions) {
  const doc::Value profile = LegacyProfile(R"(versions: [
      {version: 4.0.0, kubeletVersionConstraint: '>= 1.34'},
      {version: 3.0.0, classification: preview},
      {version: 2.2.0, expirationDate: '2025-01-01T00:00:00Z'},
      {version: 2.1.0, classification: deprecated},
      {version: 1.10.0},
      {version: 1.9.0, architectures: [arm64, amd64], inPlaceUpdates: {supported: true}},
      {version: 1.8.0, cri: [{name: containerd, containerRuntimes: [{type: gvisor}]}]}])");
  const auto named = [&](absl::string_view version) {
    return Chosen(profile,
                  absl::StrCat("machine: {type: m, image: {name: os, version: ", version, "}}"));
  };
  EXPECT_EQ(Chosen(profile, "machine: {type: m}"), "1.10.0");
  EXPECT_EQ(Chosen(profile, "machine: {type: m, secureBoot: true}"), "1.10.0");  // Unregistered.
  EXPECT_EQ(Chosen(profile, "machine: {type: m}, kubernetes: {version: 1.34.0}"), "4.0.0");
  EXPECT_EQ(Chosen(profile, "machine: {type: a}"), "1.9.0");
  EXPECT_EQ(Chosen(profile, "machine: {type: m}, updateStrategy: AutoInPlaceUpdate"), "1.9.0");
  EXPECT_EQ(Chosen(profile, "machine: {type: m}, cri: {containerRuntimes: [{type: gvisor}]}"),
            "1.8.0");
  EXPECT_THAT(Chosen(profile, "machine: {type: old}"), HasSubstr("not usable"));
  EXPECT_EQ(named("2"), "2.1.0");
  EXPECT_EQ(named("1.9"), "1.9.0");
  EXPECT_EQ(named("3.0.0"), "3.0.0");
  EXPECT_EQ(named("3"), "no version of os fits: 3.0.0 (preview)");
  EXPECT_EQ(named("2.2.0"), "os 2.2.0 is ruled out: expired");
  EXPECT_EQ(named("2.3.0"), "the CloudProfile has no version 2.3.0 of os");
}

TEST(SelectImage, TakesTheFirstImageOfTheArchitectureAndInheritsLegacyFields) {
  const doc::Value profile = Yaml(R"(spec:
  machineCapabilities: [{name: architecture, values: [amd64, arm64]}, {name: net, values: [a, b]}]
  machineTypes: [{name: x, architecture: amd64, capabilities: {net: [b]}}, {name: y, architecture: arm64}]
  machineImages:
  - {name: one, versions: [{version: 1, capabilityFlavors: [{architecture: [amd64], net: [a]}]}]}
  - {name: two, versions: [{version: 2, architectures: [amd64, arm64]}]})");
  EXPECT_EQ(Chosen(profile, "machine: {type: y}"), "2");
  EXPECT_EQ(Chosen(profile, "machine: {type: x}"),
            "no version of one fits: 1 (net: flavor 0 has a, the machine type has b)");
}

TEST(SelectUpgrade, FollowsTheStrategyAndLeavesItOnlyOnExpiry) {
  const auto upgrade = [](absl::string_view strategy, absl::string_view from,
                          absl::string_view more = "") {
    const CloudProfile profile = Must(
        ParseCloudProfile(LegacyProfile(absl::StrCat("updateStrategy: ", strategy, R"(, versions: [
            {version: 4.0.0, classification: preview}, {version: 3.0.0}, {version: 2.0.0},
            {version: 1.3.0, inPlaceUpdates: {supported: true, minVersionForUpdate: 1.2.0}},
            {version: 1.2.0, inPlaceUpdates: {supported: true, minVersionForUpdate: 1.0.0}},
            {version: 1.1.0, expirationDate: '2025-01-01T00:00:00Z'},
            {version: 1.0.2, classification: deprecated}, {version: 1.0.1},
            {version: 1.0.0, inPlaceUpdates: {supported: true}}])")),
                          "p"));
    const WorkerPool pool =
        PoolOf(absl::StrCat("machine: {type: m, image: {name: os, version: ", from, "}}", more));
    return Summary(
        SelectUpgrade(profile, pool, SelectImage(profile, pool, kNewYear2026), kNewYear2026));
  };
  EXPECT_EQ(upgrade("patch", "1.0.0"), "1.0.1");
  EXPECT_EQ(upgrade("patch", "1.0.1"), "1.0.2");
  EXPECT_EQ(upgrade("patch", "1.0.2"), "");
  EXPECT_EQ(upgrade("patch", "1.1.0"), "1.2.0");
  EXPECT_EQ(upgrade("minor", "1.0.0"), "1.3.0");
  EXPECT_EQ(upgrade("minor", "1.4.0"), "2.0.0");
  EXPECT_EQ(upgrade("major", "1.0.0"), "3.0.0");
  EXPECT_EQ(upgrade("major", "1.0.0", ", updateStrategy: AutoInPlaceUpdate"), "1.2.0");
  EXPECT_THAT(upgrade("patch", "1.4.0"), HasSubstr("none can follow"));
  EXPECT_THAT(upgrade("major", "3.1.0"), HasSubstr("4.0.0 (preview)"));
}

Landscape ExampleLandscape() {
  return Must(Landscape::Create(ExampleProfile(), "p", ShootOf(R"(
      {name: secure, machine: {type: general-4, secureBoot: true}},
      {name: old, machine: {type: arm-4, image: {name: gardenlinux, version: 1592.9.0}}},
      {name: broken, machine: {type: gone}})"),
                                "s", kNewYear2026));
}

std::vector<std::string> OfNode(const Landscape& landscape, const char* pool, ElementList labels,
                                ElementList info) {
  labels.emplace_back("worker.gardener.cloud/pool", pool);
  return landscape
      .CapabilitiesOfNode(Feature({.attributes = std::move(labels)}).attributes(),
                          Feature({.attributes = std::move(info)}).attributes())
      .value_or(std::vector<std::string>());
}

TEST(Landscape, ANodeHasWhatItsPoolSharesUnlessItContradictsThePool) {
  const Landscape landscape = ExampleLandscape();
  EXPECT_THAT(
      OfNode(landscape, "secure", {{"node.kubernetes.io/instance-type", "general-4"}},
             {{"osImage", "Garden Linux 1877.3"}, {"architecture", "amd64"}}),
      ElementsAre("architecture=amd64", "gardener-boot-type=secure", "gardener-update-type=rolling",
                  "network=accelerated", "network=standard"));
  EXPECT_THAT(OfNode(landscape, "old", {}, {}), testing::Contains("architecture=arm64"));
  EXPECT_THAT(OfNode(landscape, "secure", {{"node.kubernetes.io/instance-type", "classic-2"}}, {}),
              IsEmpty());
  EXPECT_THAT(OfNode(landscape, "secure", {{"kubernetes.io/arch", "arm64"}}, {}), IsEmpty());
  EXPECT_THAT(OfNode(landscape, "secure", {}, {{"architecture", "arm64"}}), IsEmpty());
  EXPECT_THAT(OfNode(landscape, "secure", {}, {{"osImage", "Garden Linux 1877.2"}}), IsEmpty());
  EXPECT_THAT(OfNode(landscape, "other", {}, {}), IsEmpty());
  EXPECT_THAT(OfNode(landscape, "broken", {}, {}), IsEmpty());
  EXPECT_THAT(landscape.problems(), ElementsAre(HasSubstr("\"broken\"")));
}

TEST(Landscape, ABuildDateIsNotComparedWithAPointRelease) {
  const Landscape landscape =
      Must(Landscape::Create(LegacyProfile("versions: [{version: 22.4.20240501}]"), "p",
                             ShootOf("{name: a, machine: {type: m}}"), "s", kNewYear2026));
  EXPECT_THAT(OfNode(landscape, "a", {}, {{"osImage", "Ubuntu 22.04.4 LTS"}}),
              ElementsAre("architecture=amd64"));
  EXPECT_THAT(OfNode(landscape, "a", {}, {{"osImage", "Ubuntu 24.04 LTS"}}), IsEmpty());
}

TEST(Landscape, ParsesRequests) {
  const Landscape landscape = ExampleLandscape();
  const std::vector<CapabilityRequest> requests =
      Must(landscape.ParseRequest(" network = standard | accelerated, architecture=arm64,"));
  ASSERT_EQ(requests.size(), 2);
  EXPECT_EQ(requests[0].name, "network");
  EXPECT_THAT(requests[0].values, ElementsAre("standard", "accelerated"));
  EXPECT_THAT(ErrorOf(landscape.ParseRequest("netwrk=standard")), HasSubstr("mean \"network\""));
  EXPECT_THAT(ErrorOf(landscape.ParseRequest("network=fast")), HasSubstr("no value \"fast\""));
  EXPECT_THAT(ErrorOf(landscape.ParseRequest("network")), HasSubstr("NAME=VALUE"));
  EXPECT_THAT(ErrorOf(landscape.ParseRequest("network=standard,network=accelerated")),
              HasSubstr("twice"));
}

}  // namespace
}  // namespace nodefit::matcher
