// What is saved must be read back the same, by this release and every later one.

#include "extender/steering/model/state.h"

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "extender/steering/model/config_maps.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "matcher/infer/check_reader.h"
#include "matcher/infer/inferred_checks.h"
#include "matcher/infer/local_images.h"
#include "matcher/needs/checks.h"
#include "matcher/spec/parse.h"
#include "test/extender/world.h"

namespace nodefit::steering {
namespace {

using matcher::CheckPtr;
using matcher::Platform;

constexpr const char* kSpecWithEveryPart = R"(
version: v1alpha1
compatibilities:
- tag: fast
  weight: 80
  rules:
  - name: first
    vars: {a: b}
    varsTemplate: "{{ range .Kernel.LoadedModule }}has-{{ .Name }}=true\n{{ end }}"
    matchFeatures:
    - {feature: Kernel.LoadedModule, matchName: {op: InRegexp, value: ['^vfio']}}
    - {feature: kernel.version, matchExpressions: {}}
  - matchAny:
    - matchFeatures: [{feature: rule.matched, matchExpressions: {has-vfio_pci: {op: IsTrue}}}]
    - matchFeatures:
      - feature: kernel.version
        matchExpressions: {full: {op: GeLe, value: ['5.10', '6.1'], type: version}, major: {}}
- rules: [{matchFeatures: [{feature: cpu.cpuid, matchExpressions: {AVX: {op: Exists}}}]}]
)";

std::vector<CheckPtr> OneCheckOfEachKind() {
  const Platform amd64 = Platform::Of("linux", "amd64");
  const Platform windows = Platform::Of("windows", "amd64", "10.0.20348.1");
  auto index = std::make_shared<matcher::ImageNeeds>();
  index->SetBuilds({{amd64}, {windows}});
  index->platform_specs[windows] = test::Compile(test::ModuleSpec({"fast"}));
  const CheckPtr spec = matcher::SpecCheck(
      matcher::ImageNeeds::OfSpec(test::Must(matcher::ParseSpec(kSpecWithEveryPart, "spec"))),
      {"fast"}, false);
  return {
      spec,
      matcher::SpecCheck(index, {"fast"}, true),
      matcher::PlatformCheck(index),
      matcher::PerPlatformCheck({{amd64, spec}}, {spec, true}),
      matcher::DeclaredCheck({"A", "B"}),
      matcher::CapabilityCheck({{"hypervisor", {"gen1", "gen2"}}}),
      matcher::CudaCheck({{"NVIDIA_REQUIRE_CUDA", "cuda>=12.4", true}}, matcher::CudaTest::kScore),
      matcher::PerPlatformCheck({{amd64, matcher::X86LevelCheck(3, "the variant amd64/v3")}}),
      matcher::WindowsBuildCheck({windows}),
      matcher::RuntimeCheck("userNamespaces", "hostUsers: false", true)};
}

SavedNeed SavedWith(const CheckPtr& check) {
  const matcher::Need need{check, matcher::Origin::kArtifact, "r.test/app:1"};
  return {HashOf(need), need, "shop", Phase::kReady, {0, 8}, absl::FromUnixSeconds(1'800'000'000)};
}

TEST(SteeringState, EachKindOfCheckIsReadBackTheSame) {
  for (const CheckPtr& check : OneCheckOfEachKind()) {
    State state;
    const SavedNeed saved = SavedWith(check);
    ASSERT_EQ(test::ErrorOf(PutConfigMap(test::Must(ToConfigMap(saved)), {}, state)), "OK");
    const SavedNeed& read = state.needs().at(saved.hash);
    EXPECT_EQ(read.need.check->Key(), check->Key());
    EXPECT_EQ(read.need.check->Describe(), check->Describe());
    EXPECT_EQ(std::tie(read.ns, read.phase, read.scores, read.last_used),
              std::tie(saved.ns, saved.phase, saved.scores, saved.last_used));
  }
}

TEST(SteeringState, Version1StaysReadable) {
  const doc::Value objects = test::Must(doc::ParseJson(
      test::FileContents(test::SourcePath("test/extender/steering/model/state-version-1.json"))));
  State state;
  for (const doc::Value& object : objects.items())
    EXPECT_EQ(test::ErrorOf(PutConfigMap(object, {}, state)), "OK");
  for (const CheckPtr& check : OneCheckOfEachKind())
    EXPECT_NE(state.Find(SavedWith(check).hash), nullptr) << check->Key();
  const State::Forecast& forecast = state.forecasts().at({"karpenter.sh/nodepool", "a", "large"});
  EXPECT_TRUE(forecast.meets.contains(SavedWith(OneCheckOfEachKind()[0]).hash));
  EXPECT_FALSE(forecast.meets.contains(SavedWith(matcher::DeclaredCheck({"A", "B"})).hash));
}

SavedNeed Presumed(const char* ns, const char* serial) {
  SavedNeed saved = SavedWith(matcher::LocalImageCheck("r.test/app:1"));
  saved.need.strength = matcher::Strength::kPresumed;
  saved.ns = ns;
  saved.serial = serial;
  saved.Name();
  return saved;
}

TEST(SteeringState, APresumedNeedHasANewLabelForEachNamespaceAndAfterEachLapse) {
  SavedNeed first = Presumed("shop", "1");
  State state;
  const auto store = [&state](const SavedNeed& saved) {
    ASSERT_EQ(test::ErrorOf(PutConfigMap(test::Must(ToConfigMap(saved)), {}, state)), "OK");
  };
  store(first);
  EXPECT_EQ(state.Current(first.key)->hash, first.hash);
  EXPECT_EQ(state.Current(Presumed("lab", "1").key), nullptr);
  first.lapsed = true;
  store(first);
  EXPECT_EQ(state.Current(first.key), nullptr);
  store(Presumed("shop", "2"));
  EXPECT_NE(state.Current(first.key)->hash, first.hash);
  EXPECT_TRUE(state.Find(first.hash)->lapsed);
}

TEST(SteeringState, Version2StaysReadable) {
  const doc::Value object = test::Must(doc::ParseJson(
      test::FileContents(test::SourcePath("test/extender/steering/model/state-version-2.json"))));
  State state;
  ASSERT_EQ(test::ErrorOf(PutConfigMap(object, {}, state)), "OK");
  EXPECT_TRUE(state.needs().at(Presumed("shop", "1").hash).lapsed);
}

TEST(SteeringState, AnOpenNeedKeepsItsGenerationsAndTheVersionThatARollbackReads) {
  SavedNeed saved = SavedWith(matcher::DeclaredCheck({"A"}));
  saved.is_open = true;
  saved.generations = {1, 3};
  const doc::Value object = test::Must(ToConfigMap(saved));
  EXPECT_EQ(object["data"]["version"].text(), "1");
  State state;
  ASSERT_EQ(test::ErrorOf(PutConfigMap(object, {}, state)), "OK");
  EXPECT_TRUE(state.Find(saved.hash)->is_open);
  EXPECT_EQ(state.Find(saved.hash)->generations, saved.generations);
}

TEST(SteeringState, ADamagedConfigMapIsNamedAndSetAside) {
  const SavedNeed saved = SavedWith(matcher::DeclaredCheck({"A"}));
  for (const auto& [key, text, error] : std::vector<std::array<const char*, 3>>{
           {"check", "{", "data.check:1:2"},
           {"check", R"({"kind":"declared","names":["B"]})", "does not have the hash"},
           {"check", R"({"kind":"spec"})", R"(kind "spec" is unknown or incomplete)"},
           {"check", R"({"kind":"perPlatform"})", "incomplete"},
           {"check", R"({"kind":"spec","sets":[{}]})", "has no rules"},
           {"phase", "done", "data.phase"},
           {"scores", "11", "data.scores"},
           {"generations", "0", "data.generations"},
           {"lastUsed", "", "data.lastUsed"}}) {
    doc::Value object = test::Must(ToConfigMap(saved));
    object.Set("data", doc::Value(object["data"]).SetText(key, text));
    State state;
    state.Put(saved);
    EXPECT_THAT(test::ErrorOf(PutConfigMap(object, {}, state)),
                testing::AllOf(testing::HasSubstr(saved.hash), testing::HasSubstr(error)));
    EXPECT_EQ(state.Find(saved.hash), nullptr);
    EXPECT_THAT(state.unreadable, testing::ElementsAre(ConfigMapName(saved.hash)));
  }
}

TEST(SteeringState, ANeedThatNoConfigMapCanHoldIsRefused) {
  EXPECT_THAT(
      test::ErrorOf(ToConfigMap(SavedWith(matcher::DeclaredCheck({std::string(1 << 20, 'A')})))),
      testing::HasSubstr("too large"));
}

}  // namespace
}  // namespace nodefit::steering
