#include "extender/decision/needs/image_requirements.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/features/names.h"
#include "test/extender/world.h"

namespace nodefit::decision {
namespace {

class ImageRequirementsTest : public testing::Test {
 protected:
  static constexpr const char* kImage = "r.test/app:1";

  void SetUp() override {
    world_.PutNodeWith("none", {});
    world_.PutNodeWith("x", {"x"});
    world_.PutNodeWith("xy", {"x", "y"});
    world_.images.Set(kImage, {});
  }

  Decision Decide(const Pod& pod) { return decider_.Decide(pod, world_.Publish(), world_.images); }

  // Each node that fits, with its score if that is not 0.
  std::string Fitting(const Pod& pod) {
    const Decision decision = Decide(pod);
    std::string names;
    matcher::ForEachSlot(decision.fitting(), [&](Slot slot) {
      absl::StrAppend(&names, world_.view.index->node(slot).name);
      if (decision.Score(slot) != 0) absl::StrAppend(&names, ":", decision.Score(slot));
      names += " ";
    });
    return names;
  }

  const Pod shop_pod_{.ns = "shop", .images = {kImage}};
  test::World world_;
  Decider decider_;
};

TEST_F(ImageRequirementsTest, ObjectsOnlyAddAndOnlyInTheirNamespace) {
  world_.images.SetSpec(kImage, test::ModuleSpec({"x"}));
  world_.PutRequirement({"shop", "lenient"}, {"x", "y"}, "infer: false");
  EXPECT_EQ(Fitting(shop_pod_), "x xy ");
  world_.PutRequirement({"lab", "strict"}, {"y"});
  EXPECT_EQ(Fitting(shop_pod_), "x xy ");
  EXPECT_EQ(Fitting({.ns = "lab", .images = {kImage}}), "xy ");
  world_.PutRequirement({"", "lenient"}, {"y"});
  EXPECT_EQ(Fitting(shop_pod_), "xy ");
  EXPECT_EQ(Fitting({.ns = "kube-system", .images = {kImage}}), "none x xy ");
  EXPECT_EQ(Fitting({.ns = "shop", .volume_images = {kImage}}), "none x xy ");
}

TEST_F(ImageRequirementsTest, AnObjectAddsOneNeedHoweverManyImagesItMatches) {
  world_.images.Set("r.test/other:1", {});
  world_.PutRequirement({"shop", "a"}, {"x"});
  EXPECT_EQ(Decide({.ns = "shop", .images = {kImage, "r.test/other:1"}}).needs().needs.size(), 1);
}

TEST_F(ImageRequirementsTest, PlatformsLimitTheNodesThatItSpeaksOf) {
  world_.PutNode("arm", "nodeInfo: {operatingSystem: linux, architecture: arm64}");
  world_.PutNode("unknown");
  world_.PutFeatures("unknown", "{flags: {kernel.loadedmodule: {elements: {}}}}");
  world_.PutRequirement({"shop", "a"}, {"y"}, "platforms: [linux/amd64]");
  EXPECT_EQ(Fitting(shop_pod_), "arm xy ");
  const Decision decision = Decide(shop_pod_);
  EXPECT_EQ(decision.Describe(decision.CauseOf(world_.view.index->Find("x"))),
            "node(s) lack kernel.loadedmodule y, needed by r.test/app:1 (ImageRequirement shop/a)");
  EXPECT_EQ(decision.CauseOf(world_.view.index->Find("unknown")).reason, Reason::kUnpublished);
}

TEST_F(ImageRequirementsTest, WeightsDoNotCountAgainstOtherPlatforms) {
  world_.PutRequirement({"shop", "a"}, {"x:10", "y:100"}, "platforms: [linux/arm64]");
  EXPECT_EQ(Fitting(shop_pod_), "none:10 x:10 xy:10 ");
}

TEST_F(ImageRequirementsTest, TagsAndWeightsWorkAsInAnySpec) {
  world_.PutRequirement({"shop", "a"}, {"x:1", "y:2"});
  EXPECT_EQ(Fitting(shop_pod_), "x:5 xy:10 ");
  Pod tagged = shop_pod_;
  tagged.annotations = {{kTagsAnnotation, "y"}};
  EXPECT_EQ(Fitting(tagged), "xy:10 ");
  tagged.ns = "lab";
  EXPECT_EQ(Decide(tagged).hold(), Reason::kInvalidAnnotation);
}

TEST_F(ImageRequirementsTest, OnlyTheClustersObjectForAllPlatformsSatisfiesRequireSpec) {
  world_.view.config = test::ConfigOf("images: [{match: '*', requireSpec: true}]");
  world_.PutRequirement({"shop", "a"}, {"x"});
  world_.PutRequirement({"", "b"}, {"x"}, "platforms: [linux/amd64]");
  world_.PutRequirement({"", "c"}, {}, "infer: false");
  EXPECT_EQ(Decide(shop_pod_).hold(), Reason::kSpecRequired);
  world_.PutRequirement({"", "d"}, {"y"});
  EXPECT_EQ(Fitting(shop_pod_), "xy ");
}

TEST_F(ImageRequirementsTest, AnObjectThatNeedsADrainingFeatureHoldsThePod) {
  world_.view.config =
      test::ConfigOf("declaredFeatures: {draining: [RestartAllContainersOnContainerExits]}");
  world_.PutRequirement({"shop", "a"}, {},
                        absl::StrCat("compatibilities: [{rules: [{matchFeatures: [{feature: ",
                                     matcher::kDeclaredFeatures,
                                     ", matchExpressions: {RestartAllContainersOnContainerExits: "
                                     "{op: Exists}}}]}]}]"));
  EXPECT_EQ(Decide(shop_pod_).hold(), Reason::kDraining);
}

TEST_F(ImageRequirementsTest, InferFalseIsNotedOnTheImageOfThatNamespace) {
  world_.PutRequirement({"shop", "a"}, {}, "infer: false, platforms: [windows/amd64, linux/arm64]");
  world_.PutRequirement({"", "b"}, {}, "infer: false, platforms: [linux/arm64]");
  world_.PutRequirement({"lab", "c"}, {}, "infer: false");
  const PodNeeds needs = Decide(shop_pod_).needs();
  EXPECT_TRUE(needs.images[0].infers);
  EXPECT_EQ(needs.images[0].not_inferred_on,
            (std::vector<matcher::Platform>{{"linux", "arm64"}, {"windows", "amd64"}}));
  EXPECT_FALSE(needs.constrained());
  EXPECT_FALSE(Decide({.ns = "lab", .images = {kImage}}).needs().images[0].infers);
}

TEST_F(ImageRequirementsTest, EveryPodIsHeldWhileTheFirstListIsAwaited) {
  world_.view.synced = false;
  world_.view.awaits_requirements = world_.view.lacks_requirements = true;
  const Decision decision =
      Decide({.images = {kImage}, .annotations = {{kTagsAnnotation, "of-some-object"}}});
  EXPECT_EQ(decision.hold(), Reason::kUnsynced);
  EXPECT_TRUE(decision.provisional());
}

}  // namespace
}  // namespace nodefit::decision
