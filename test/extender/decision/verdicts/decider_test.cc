#include "extender/decision/verdicts/decider.h"

#include <atomic>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/config/load.h"
#include "gmock/gmock.h"
#include "test/extender/world.h"

namespace nodefit::decision {
namespace {

using test::ModuleSpec;
using testing::HasSubstr;

constexpr const char* kApp = "r.test/app:1";
constexpr const char* kOther = "r.test/other:1";

class DeciderTest : public testing::Test {
 protected:
  void SetUp() override {
    world_.PutNodeWith("none", {});
    world_.PutNodeWith("x", {"x"}, "karpenter.sh/nodepool: canary");
    world_.PutNodeWith("xy", {"x", "y"});
    world_.PutNode("unpublished");
  }

  void Configure(absl::string_view keys) {
    world_.view.config = test::ConfigOf(keys);
    world_.fleet.SetConfig(world_.view.config);
  }
  Decision Decide(const Pod& pod) { return decider_.Decide(pod, world_.Publish(), world_.images); }
  Slot SlotOf(absl::string_view node) { return world_.view.index->Find(node); }

  // The node's score, or why it does not fit.
  std::string On(absl::string_view node, const Pod& pod) {
    const Decision decision = Decide(pod);
    const Slot slot = SlotOf(node);
    return decision.Fits(slot) ? absl::StrCat(decision.Score(slot))
                               : decision.Describe(decision.CauseOf(slot));
  }

  test::World world_;
  Decider decider_;
};

TEST_F(DeciderTest, EachKindOfUnknownHasItsOwnReason) {
  world_.images.SetSpec(kApp, ModuleSpec({"x"}));
  const Pod pod{.images = {kApp}};
  EXPECT_EQ(On("x", pod), "0");
  EXPECT_EQ(On("none", pod), "node(s) lack kernel.loadedmodule x, needed by r.test/app:1");
  EXPECT_THAT(On("unpublished", pod), HasSubstr("have not published their NFD features"));
  EXPECT_EQ(On("stranger", pod), "node(s) are not yet known to nodefit");
  EXPECT_THAT(On("x", {.images = {kApp, kOther}}), HasSubstr("waiting for the registry"));
  world_.view.synced = false;
  EXPECT_THAT(On("x", pod), HasSubstr("still loading"));
}

TEST_F(DeciderTest, AVendorsObjectAloneLeavesNfdsFeaturesUnknown) {
  world_.PutFeatures("unpublished", "{flags: {vendor.card: {elements: {}}}}", "vendor/card");
  world_.images.SetSpec(kApp, ModuleSpec({"x"}));
  world_.images.SetSpec(kOther, test::SpecOfTerms("{feature: vendor.card}"));
  EXPECT_THAT(On("unpublished", {.images = {kApp}}), HasSubstr("have not published"));
  EXPECT_EQ(On("unpublished", {.images = {kOther}}), "0");
}

TEST_F(DeciderTest, DrainingHoldsAnImageThatCannotDoWithoutTheFeature) {
  const std::string spec =
      "{version: v1alpha1, compatibilities: [{tag: new, rules: [{matchFeatures: [{feature: "
      "k8s.declaredfeature, matchExpressions: {VolumeBindMountOptions: {op: Exists}}}]}]}, "
      "{rules: [{name: fallback}]}]}";
  world_.images.SetSpec(kApp, spec);
  const Pod insisting{.images = {kApp}, .annotations = {{"nodefit.io/tags", "new"}}};
  EXPECT_THAT(On("x", insisting), HasSubstr("lack k8s.declaredfeature"));
  Configure("declaredFeatures: {draining: [VolumeBindMountOptions]}");
  EXPECT_THAT(On("x", insisting), HasSubstr("being rolled back"));
  EXPECT_EQ(On("x", {.images = {kApp}}), "0");
}

TEST_F(DeciderTest, ReasonsAndPullSecretsAreBounded) {
  std::string expressions;
  std::string secrets;
  for (int i = 0; i < 100; ++i) {
    absl::StrAppend(&expressions, "e", i, ": {op: Exists},");
    absl::StrAppend(&secrets, "{name: s", i, "}, {name: s0},");
  }
  world_.images.SetSpec(kApp,
                        test::SpecOfTerms("{feature: f, matchExpressions: {" + expressions + "}}"));
  EXPECT_THAT(On("x", {.images = {kApp}}), HasSubstr("f e0 and e1 and e2 and e3 and 96 more,"));
  const Pod pod = Pod::From(test::Yaml("spec: {imagePullSecrets: [" + secrets + "]}"), world_.view);
  EXPECT_EQ(pod.pull_secrets.back(), "s63");
}

TEST_F(DeciderTest, OrdinaryAndExemptPodsPassWhateverIsUnknown) {
  world_.view.synced = false;
  world_.images.Set(kApp, {.platforms = {{"linux", "amd64"}}});
  const std::map<std::string, std::string> invalid = {{"nodefit.io/typo", ""}};
  for (const Pod& pod :
       {Pod{.images = {kApp}}, Pod{.ns = "kube-system", .images = {kOther}, .annotations = invalid},
        Pod{.priority_class = "system-node-critical", .images = {kOther}}}) {
    EXPECT_EQ(On("stranger", pod), "0");
    EXPECT_EQ(On("unpublished", pod), "0");
  }
}

TEST_F(DeciderTest, ScoresAverageTheImagesThatHaveWeights) {
  world_.images.SetSpec(kApp, ModuleSpec({"x:35", "y:100"}));
  world_.images.SetSpec(kOther, ModuleSpec({"x:1", "absent:10"}));
  world_.images.SetSpec("r.test/unweighted:1", ModuleSpec({"x"}));
  EXPECT_EQ(On("x", {.images = {kApp, "r.test/unweighted:1"}}), "4");
  EXPECT_EQ(On("xy", {.images = {kApp}}), "10");
  EXPECT_EQ(On("xy", {.images = {kApp, kOther}}), "6");
}

TEST_F(DeciderTest, TagsNarrowOnlyTheImagesThatHaveThem) {
  world_.images.SetSpec(kApp, ModuleSpec({"x:100", "y:10"}));
  world_.images.SetSpec(kOther, ModuleSpec({"x"}));
  Pod pod{.images = {kApp, kOther}, .annotations = {{kTagsAnnotation, " y, "}}};
  EXPECT_THAT(On("x", pod), HasSubstr("lack kernel.loadedmodule y"));
  EXPECT_EQ(On("xy", pod), "10");
  pod.annotations[kTagsAnnotation] = "y,z";
  EXPECT_THAT(On("xy", pod), HasSubstr("no image of the Pod has a set with the tag \"z\""));
  // An image that could not be looked up may have the tag.
  world_.images.states[kOther] = {.failure = absl::UnavailableError("down")};
  EXPECT_EQ(On("xy", pod), "10");
}

TEST_F(DeciderTest, OneImagesFailureLeavesTheOthersInForce) {
  world_.images.SetSpec(kApp, ModuleSpec({"x"}));
  world_.images.states[kOther] = {.failure = absl::UnavailableError("down")};
  const Pod pod{.images = {kOther, kApp, "Not An Image"}};
  EXPECT_EQ(On("x", pod), "0");
  EXPECT_THAT(On("none", pod), HasSubstr("lack kernel.loadedmodule x"));
  for (const char* setting : {"onLookupFailure: Hold", "requireSpec: true"}) {
    Configure(absl::StrCat("images: [{match: r.test/other, ", setting, "}]"));
    EXPECT_EQ(On("x", pod), "nodefit cannot look up r.test/other:1: down");
  }
  world_.images.Set(kOther, {});
  EXPECT_THAT(On("x", pod), HasSubstr("requires a compatibility spec for r.test/other:1"));
  world_.images.SetSpec(kOther, ModuleSpec({"y"}));
  world_.images.states[kOther].failure = absl::UnavailableError("down");
  EXPECT_EQ(On("xy", pod), "0");
  EXPECT_THAT(On("x", pod), HasSubstr("lack kernel.loadedmodule y"));
}

TEST_F(DeciderTest, APlatformsOwnSpecWinsOnItsNodes) {
  world_.PutNodeWith("arm", {"y"});
  world_.PutNode("arm", "nodeInfo: {operatingSystem: linux, architecture: arm64}");
  const matcher::Platform arm = {"linux", "arm64"};
  world_.images.Set(kApp, {{{"linux", "amd64"}, arm},
                           test::Compile(ModuleSpec({"x"})),
                           {{arm, test::Compile(ModuleSpec({"y"}))}}});
  EXPECT_EQ(On("arm", {.images = {kApp}}), "0");
  EXPECT_EQ(On("x", {.images = {kApp}}), "0");
  EXPECT_THAT(On("none", {.images = {kApp}}), HasSubstr("loadedmodule x"));
  EXPECT_THAT(On("arm", {.images = {kApp}, .annotations = {{kTagsAnnotation, "x"}}}),
              HasSubstr("lack a platform whose spec has the tag x"));

  world_.images.Set(kOther, {.platforms = {arm}});
  EXPECT_EQ(On("x", {.images = {kOther}}),
            "node(s) lack platform linux/arm64, needed by r.test/other:1");
  Configure("checkPlatform: false");
  EXPECT_EQ(On("x", {.images = {kOther}}), "0");
}

TEST_F(DeciderTest, DeclaredFeaturesMustBeListedAndFresh) {
  const std::string feature = "UserNamespacesHostNetworkSupport";
  world_.PutNode("new", "declaredFeatures: [" + feature + "]");
  world_.PutNode("labelled", "", feature + ": 'true'");
  const doc::Value object = test::Yaml("spec: {hostNetwork: true, hostUsers: false}");
  const Pod pod = Pod::From(object, world_.view);
  EXPECT_EQ(On("new", pod), "0");
  EXPECT_THAT(On("labelled", pod), HasSubstr("lack declared feature " + feature));

  world_.images.SetSpec(kApp, test::SpecOfTerms("{feature: k8s.declaredfeature}"));
  world_.fleet.SetStaleBefore(absl::UnixEpoch());
  EXPECT_THAT(On("new", pod), HasSubstr("no recent heartbeat"));
  EXPECT_THAT(On("new", {.images = {kApp}}), HasSubstr("no recent heartbeat"));
  EXPECT_EQ(On("new", {}), "0");

  EXPECT_EQ(On("none", {.annotations = {{kDeclaredAnnotation, "GuaranteedQoSPodCPUResize"}}}), "0");
  EXPECT_THAT(On("new", {.annotations = {{"nodefit.io/declared-feature", feature}}}),
              HasSubstr("did you mean \"nodefit.io/declared-features\""));
  for (const char* keys : {"infer: false", "kubernetesVersion: '1.35'"}) {
    Configure(absl::StrCat("declaredFeatures: {", keys, "}"));
    EXPECT_EQ(On("none", Pod::From(object, world_.view)), "0");
  }
}

TEST_F(DeciderTest, ARejectionStandsOnlyWherePoolAndNamespaceBothEnforce) {
  world_.images.SetSpec(kApp, ModuleSpec({"y:1"}));
  Configure("mode: Audit, rollout: {poolModes: {canary: Enforce}, namespaceModes: {a: Enforce}}");
  Decision decision = Decide({.ns = "a", .images = {kApp}});
  EXPECT_FALSE(decision.Passes(SlotOf("x")));
  EXPECT_TRUE(decision.Passes(SlotOf("none")));
  EXPECT_FALSE(decision.Fits(SlotOf("none")));
  EXPECT_EQ(decision.EnforcedScores().at(SlotOf("xy")), 0);
  decision = Decide({.ns = "b", .images = {kApp}});
  EXPECT_TRUE(decision.Passes(SlotOf("x")));
  EXPECT_TRUE(decision.Passes(matcher::kNoSlot));
}

TEST_F(DeciderTest, ANamespaceIsSwitchedOnByItsNameAlone) {
  world_.images.SetSpec(kApp, ModuleSpec({"y"}));
  Configure("mode: Audit, rollout: {namespaceModes: {a: Enforce}}");
  EXPECT_FALSE(Decide({.ns = "a", .images = {kApp}}).Passes(SlotOf("none")));
  EXPECT_TRUE(Decide({.ns = "b", .images = {kApp}}).Passes(SlotOf("none")));
  // Taking the last pool out of a rollout by pools must not switch all of them on.
  Configure("mode: Audit, rollout: {namespaceModes: {'*': Enforce}}");
  EXPECT_TRUE(Decide({.ns = "a", .images = {kApp}}).Passes(SlotOf("none")));
}

TEST_F(DeciderTest, ScoringAlikeNodesTogetherGivesEachItsOwnScore) {
  Configure("rollout: {poolModes: {canary: Audit}}");
  std::mt19937 random(2);
  for (int i = 0; i < 300; ++i) {
    std::vector<std::string> modules;
    for (const char* module : {"a", "b", "c", "d", "e"}) {
      if (random() % 2 == 0) modules.emplace_back(module);
    }
    world_.PutNodeWith(absl::StrCat("n", i), modules,
                       i % 7 == 0 ? "karpenter.sh/nodepool: canary" : "");
  }
  world_.images.SetSpec(kApp, ModuleSpec({"a:100", "b:60", "c:10"}));
  world_.images.SetSpec(kOther, ModuleSpec({"d:9", "c:4", "b:1"}));
  world_.images.SetSpec("r.test/third:1", ModuleSpec({"e"}));
  PodNeeds needs =
      NeedsOf({.images = {kApp, kOther, "r.test/third:1"}}, world_.Publish(), world_.images);
  needs.needs.at(2).strength = matcher::Strength::kPreferred;
  const Decision decision = decider_.Decide("default", needs, world_.view);
  const std::vector<uint8_t> scores = decision.EnforcedScores();
  matcher::ForEachSlot(world_.view.index->Occupied(), [&](Slot slot) {
    EXPECT_EQ(scores.at(slot), decision.Enforced(slot) ? decision.Score(slot) : 0) << slot;
  });
  EXPECT_EQ(scores.back(), 0);
  EXPECT_GT(std::set(scores.begin(), scores.end()).size(), 5);
}

TEST_F(DeciderTest, ACostlySpecIsFinishedOffTheCallingThread) {
  std::vector<std::string> modules;
  std::string values = "never";
  for (int i = 0; i < 2500; ++i) {
    modules.push_back(absl::StrCat("m", i));
    absl::StrAppend(&values, ",v", i);
  }
  world_.PutNodeWith("large", modules);
  const std::string term = absl::StrCat(
      "{feature: kernel.loadedmodule, matchName: {op: In, value: [", values, ", m999]}},");
  world_.images.SetSpec(kApp, test::SpecOfTerms(term));
  metrics::Registry registry;
  SlowLane slow_lane(registry);
  Decider decider(&slow_lane);
  const Decision first = decider.Decide({.images = {kApp}}, world_.Publish(), world_.images);
  EXPECT_TRUE(first.provisional());
  EXPECT_EQ(first.CauseOf(SlotOf("large")).reason, Reason::kEvaluating);
  for (int i = 0; i < 12'000 && slow_lane.generation() == 0; ++i)
    absl::SleepFor(absl::Milliseconds(10));
  EXPECT_TRUE(decider.Decide({.images = {kApp}}, world_.view, world_.images).Fits(SlotOf("large")));

  world_.images.SetSpec(kOther, test::SpecOfTerms(absl::StrCat(term, term, term, term)));
  EXPECT_THAT(On("large", {.images = {kOther}}), HasSubstr("within the work limit"));
}

TEST_F(DeciderTest, APreferredNeedScoresAndRejectsNothing) {
  world_.images.SetSpec(kApp, ModuleSpec({"y"}));
  PodNeeds needs = NeedsOf({.images = {kApp}}, world_.Publish(), world_.images);
  needs.needs.at(0).strength = matcher::Strength::kPreferred;
  const Decision decision = decider_.Decide("default", needs, world_.view);
  EXPECT_TRUE(decision.all_fit());
  EXPECT_EQ(decision.Score(SlotOf("xy")), 10);
  EXPECT_EQ(decision.Score(SlotOf("x")), 5);
}

TEST_F(DeciderTest, EqualNeedsOfDifferentImagesAreEvaluatedOnce) {
  world_.images.SetSpec(kApp, ModuleSpec({"x"}));
  world_.images.SetSpec(kOther, ModuleSpec({"x"}) + "# Another file.\n");
  EXPECT_THAT(On("none", {.images = {kApp}}), HasSubstr(kApp));
  EXPECT_THAT(On("none", {.images = {kOther}}), HasSubstr(kOther));
  EXPECT_EQ(decider_.TakeCacheUse().misses, 1);
}

TEST_F(DeciderTest, AllOfAPodsImagesShareOneCallsBudget) {
  std::vector<std::string> modules;
  std::string values;
  for (int i = 0; i < 1000; ++i) {
    modules.push_back(absl::StrCat("m", i));
    absl::StrAppend(&values, ",v", i);
  }
  world_.PutNodeWith("large", modules);
  // Each takes about a quarter of kStepsPerCall.
  Pod pod;
  for (int i = 0; i < 12; ++i) {
    pod.images.push_back(absl::StrCat("r.test/app:", i));
    world_.images.SetSpec(
        pod.images.back(),
        test::SpecOfTerms(
            absl::StrCat("{feature: kernel.loadedmodule, matchName: {op: In, value: [m999, own", i,
                         values, "]}}")));
  }
  metrics::Registry registry;
  SlowLane slow_lane(registry);
  Decider decider(&slow_lane);
  EXPECT_FALSE(
      decider.Decide({.images = {pod.images[0]}}, world_.Publish(), world_.images).provisional());
  EXPECT_TRUE(decider.Decide(pod, world_.view, world_.images).provisional());
  EXPECT_TRUE(test::Eventually(
      [&] { return !decider.Decide(pod, world_.view, world_.images).provisional(); }));
  EXPECT_TRUE(decider.Decide(pod, world_.view, world_.images).Fits(SlotOf("large")));
}

// Notes when it is evaluated, and waits until `gate` is open.
class GatedCheck : public matcher::Check {
 public:
  GatedCheck(std::string name, std::string& order, const std::atomic<bool>& gate)
      : name_(std::move(name)), order_(order), gate_(gate) {}
  std::string Key() const override { return name_; }
  std::string Describe() const override { return name_; }
  doc::Value ToValue() const override { return {}; }
  std::vector<std::string> Features() const override { return {"kernel.loadedmodule"}; }
  matcher::Outcome Evaluate(matcher::Inputs /*inputs*/, matcher::WorkMeter& /*meter*/,
                            matcher::TermMemo& /*memo*/) const override {
    gate_.wait(false);
    order_ += name_[0];
    return {.fits = true};
  }

 private:
  std::string name_;
  std::string& order_;
  const std::atomic<bool>& gate_;
};

TEST(SlowLane, NamespacesTakeTurnsAndNoneFillsIt) {
  test::World world;
  world.PutNodeWith("n", {});
  const auto index = world.Publish().index;
  std::string order;
  std::atomic<bool> gate = false;
  metrics::Registry registry;
  SlowLane lane(registry);
  for (size_t i = 0; i < SlowLane::kMaxJobs; ++i) {
    lane.Submit("a", std::make_shared<GatedCheck>(absl::StrCat("a", i), order, gate), index);
  }
  lane.Submit("b", std::make_shared<GatedCheck>("b", order, gate), index);
  gate = true;
  gate.notify_all();
  ASSERT_TRUE(
      test::Eventually([&] { return lane.generation() == SlowLane::kMaxJobsPerNamespace + 1; }));
  EXPECT_LE(order.find('b'), 2);
}

TEST_F(DeciderTest, APodPastTheLimitOfImagesIsHeldWithoutALookUp) {
  std::string containers;
  for (size_t i = 0; i < Pod::kMaxImages; ++i) absl::StrAppend(&containers, "{image: i", i, "},");
  const auto pod_with = [&](absl::string_view more) {
    return Pod::From(test::Yaml(absl::StrCat("spec: {containers: [", containers, more, "]}")),
                     world_.view);
  };
  EXPECT_EQ(Decide(pod_with("{image: i0}")).needs().pending_lookups.size(), Pod::kMaxImages);
  EXPECT_THAT(On("x", pod_with("{image: more}")), HasSubstr("limit of 256 images"));
  EXPECT_THAT(Decide(pod_with("{image: more}")).needs().pending_lookups, testing::IsEmpty());
}

TEST(ConfigFile, ModesThatCanNeverEnforceDrawAWarning) {
  for (const auto& [keys, warnings] : std::vector<std::pair<std::string, size_t>>{
           {"mode: Audit, rollout: {poolModes: {a: Enforce}}", 1},
           {"mode: Audit, rollout: {namespaceModes: {a: Enforce}}", 0},
           {"mode: Audit, rollout: {namespaceModes: {'*': Enforce}}", 1},
           {"rollout: {poolModes: {'*': Audit}, namespaceModes: {a: Enforce}}", 1},
           {"mode: Audit, rollout: {poolModes: {a: Enforce}, namespaceModes: {kube-system: "
            "Enforce}}",
            1},
           {"mode: Audit, rollout: {poolModes: {a: Enforce}, namespaceModes: {'*': Enforce}}", 0},
           {"rollout: {poolModes: {'*': Audit, a: Enforce}}", 0},
           {"mode: Audit", 0}}) {
    EXPECT_EQ(test::ConfigOf(keys)->warnings.size(), warnings) << keys;
  }
}

TEST(ConfigFile, MistakesAreNamedWithTheirPlace) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"mdoe: Audit", "c.yaml:3:1: unknown key \"mdoe\"; did you mean \"mode\"?"},
      {"mode: audit", "c.yaml:3:7: mode: expected Enforce or Audit, found \"audit\""},
      {"mode: Audit\nmode: Enforce", "c.yaml:4:1: repeated key \"mode\""},
      {"exemptNamespaces: kube-system", "expected a list"},
      {"images: [{match: 'docker.io/nginx:*'}]", "write docker.io/library/nginx:*"},
      {"images: [{match: r.test/}]", "end it with /*"},
      {"images: [{match: 'r.test/.*'}]", "end it with /*"},
      {"images: [{match: vendor/app}]", "can match no image"},
      {"images: [{match: '*', specFile: absent.yaml}]", "absent.yaml: No such file"},
      {"images: [{match: '*', skip: true, requireSpec: true}]", "cannot be combined"},
      {"registries: [{host: 'https://r.test'}]", "without a scheme or path"},
      {"registries: [{host: r.test, mirrors: ['https://m.test']}]", "host[:port][/path]"},
      {"registries: [{host: r.test, mirrors: [m.test/a/../b]}]", "host[:port][/path]"},
      {"images: [{match: '*', skip: true, lookUp: true}]", "cannot be combined"},
      {"lookups: {refreshInterval: 60}", "such as 90s"},
      {"declaredFeatures: {draining: [Nope]}", "unknown feature \"Nope\""},
  };
  for (const auto& [keys, error] : cases) {
    EXPECT_THAT(test::ErrorOf(config::Parse(
                    "apiVersion: nodefit.io/v1alpha1\nkind: Config\n" + keys, "c.yaml")),
                HasSubstr(error));
  }
}

TEST(ConfigFile, TheFirstRuleThatMatchesTheFullNameWins) {
  const config::ConfigPtr config = test::ConfigOf(
      "images: [{match: 'docker.io/library/a:1'}, {match: 'docker.io/*'}, {match: r.test/b}, "
      "{match: 'r.test/c:*'}]");
  const auto match = [&](const std::string& image) {
    return config->RuleFor(test::Must(matcher::Reference::Parse(image))).match;
  };
  EXPECT_EQ(match("a:1@sha256:" + std::string(64, 'a')), "docker.io/library/a:1");
  EXPECT_EQ(match("index.docker.io/library/a"), "docker.io/*");
  EXPECT_EQ(match("r.test/b:2"), "r.test/b");
  EXPECT_EQ(match("r.test/b2"), "");
  EXPECT_EQ(match("r.test/c@sha256:" + std::string(64, 'a')), "r.test/c:*");
}

}  // namespace
}  // namespace nodefit::decision
