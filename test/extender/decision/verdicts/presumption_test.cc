// Presumed needs, from ImageRequirements and from `imagePullPolicy: Never`.

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "test/extender/world.h"

namespace nodefit::decision {
namespace {

using testing::HasSubstr;

class PresumptionTest : public testing::Test {
 protected:
  static constexpr const char* kImage = "r.test/app:1";
  static constexpr const char* kPresumed = "strength: Presumed";

  void SetUp() override {
    world_.PutNodeWith("none", {}, "pool: old");
    world_.PutNodeWith("x", {"x"}, "pool: old");
    world_.PutNodeWith("y", {"y"}, "pool: new");
    world_.images.Set(kImage, {});
  }

  // Each argument is the inside of a YAML flow map.
  Pod PodWith(absl::string_view spec = "", absl::string_view condition = "",
              absl::string_view container = "") {
    return Pod::From(test::Yaml(absl::StrCat(
                         "{metadata: {namespace: shop, uid: u}, spec: {containers: [{image: '",
                         kImage, "', ", container, "}], ", spec,
                         "}, status: {conditions: [{type: PodScheduled, ", condition, "}]}}")),
                     world_.view);
  }

  static std::string Since(absl::Duration age, const char* reason = "Unschedulable") {
    return absl::StrCat("reason: ", reason, ", lastTransitionTime: '",
                        absl::FormatTime(absl::RFC3339_sec, absl::Now() - age, absl::UTCTimeZone()),
                        "'");
  }

  Decision Decide(const Pod& pod) { return decider_.Decide(pod, world_.Publish(), world_.images); }

  std::string Fitting(const Pod& pod) {
    std::string names;
    matcher::ForEachSlot(Decide(pod).fitting(), [&](Slot slot) {
      absl::StrAppend(&names, world_.view.index->node(slot).name, " ");
    });
    return names;
  }

  Slot SlotOf(const char* name) const { return world_.view.index->Find(name); }

  void PutNodeHolding(const char* name, absl::string_view images) {
    world_.PutNode(name, absl::StrCat("images: [", images, "]"));
  }

  test::World world_;
  Decider decider_;
};

TEST_F(PresumptionTest, ItRejectsAndSaysHowToDropIt) {
  world_.PutRequirement({"shop", "hints"}, {"y"}, kPresumed);
  EXPECT_EQ(Fitting(PodWith()), "y ");
  const Decision decision = Decide(PodWith());
  EXPECT_EQ(decision.Describe(decision.CauseOf(SlotOf("x"))),
            "node(s) lack kernel.loadedmodule y, needed by r.test/app:1 (ImageRequirement "
            "shop/hints) [presumed, until the Pod has been unschedulable for 5m; to drop it, "
            "delete that object]");
  EXPECT_FALSE(decision.Fits(matcher::kNoSlot));
}

TEST_F(PresumptionTest, ItRejectsNothingWithoutAnEligibleNodeThatMeetsItAndAllThatIsRequired) {
  world_.PutRequirement({"shop", "hints"}, {"y"}, kPresumed);
  EXPECT_EQ(Fitting(PodWith("nodeSelector: {pool: old}")), "none x y ");
  EXPECT_TRUE(Decide(PodWith("nodeSelector: {pool: old}")).Fits(matcher::kNoSlot));
  EXPECT_EQ(
      Fitting(PodWith("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:"
                      " {nodeSelectorTerms: [{matchFields: [{key: metadata.name, "
                      "operator: In, values: [x]}]}]}}}")),
      "none x y ");
  world_.PutRequirement({"shop", "stated"}, {"x"});
  EXPECT_EQ(Fitting(PodWith()), "x ");
}

TEST_F(PresumptionTest, TheWeakestEvidenceGoesFirst) {
  world_.PutRequirement({"shop", "a"}, {"x"}, kPresumed);
  world_.PutRequirement({"", "b"}, {"y"}, kPresumed);
  EXPECT_EQ(Fitting(PodWith()), "y ");
  EXPECT_EQ(Fitting(PodWith("nodeSelector: {pool: old}")), "x ");
}

TEST_F(PresumptionTest, ItLapsesIntoAPreference) {
  world_.PutRequirement({"shop", "hints"}, {"y"}, kPresumed);
  EXPECT_EQ(Fitting(PodWith("", Since(absl::Minutes(4)))), "y ");
  const Pod tired = PodWith("", Since(absl::Minutes(6)));
  EXPECT_EQ(Fitting(tired), "none x y ");
  const Decision decision = Decide(tired);
  EXPECT_GT(decision.Score(SlotOf("y")), decision.Score(SlotOf("x")));
}

TEST_F(PresumptionTest, TimeBehindAGateOrAFailingSchedulerDoesNotCount) {
  world_.PutRequirement({"shop", "hints"}, {"y"}, kPresumed);
  EXPECT_EQ(Fitting(PodWith("", Since(absl::Hours(1), "SchedulingGated"))), "y ");
  EXPECT_EQ(Fitting(PodWith("", Since(absl::Hours(1), "SchedulerError"))), "y ");
  world_.view.ungated = std::make_shared<cluster::View::Times>(
      cluster::View::Times{{"u", absl::Now() - absl::Minutes(1)}});
  EXPECT_EQ(Fitting(PodWith("", Since(absl::Hours(1)))), "y ");
}

TEST_F(PresumptionTest, ThePodWaitsForTheNodesToBeListedOnlyUntilItLapses) {
  world_.PutRequirement({"shop", "hints"}, {"y"}, kPresumed);
  world_.view.synced = false;
  EXPECT_EQ(Decide(PodWith()).hold(), Reason::kUnsynced);
  EXPECT_EQ(Decide(PodWith("", Since(absl::Minutes(6)))).hold(), std::nullopt);
}

TEST_F(PresumptionTest, ItDoesNotSatisfyRequireSpec) {
  world_.view.config = test::ConfigOf("images: [{match: '*', requireSpec: true}]");
  world_.PutRequirement({"", "hints"}, {"y"}, kPresumed);
  EXPECT_EQ(Decide(PodWith()).hold(), Reason::kSpecRequired);
}

TEST_F(PresumptionTest, EligibilityIsWorkedOutOnceForEachShapeAndChangedNode) {
  Decide(PodWith());
  EXPECT_EQ(decider_.eligibility().nodes_visited(), 0);
  world_.PutRequirement({"shop", "hints"}, {"y"}, kPresumed);
  for (const char* name : {"name: a", "name: b"}) Decide(PodWith("", "", name));
  EXPECT_EQ(decider_.eligibility().nodes_visited(), 3);
  world_.PutNodeWith("y", {"y", "z"});
  Decide(PodWith());
  EXPECT_EQ(decider_.eligibility().nodes_visited(), 4);
}

TEST_F(PresumptionTest, AnImageThatIsNeverPulledIsPresumedToNeedANodeThatMayHoldIt) {
  world_.images.states.clear();  // A look-up would hold the Pod.
  std::string fifty;
  for (int i = 0; i < 50; ++i) absl::StrAppend(&fifty, "{names: ['r.test/other:", i, "']},");
  PutNodeHolding("none", "{names: ['r.test/app:2', 'q.test/app:1']}");
  PutNodeHolding("x", "{names: ['r.test/other:1']}, {names: ['r.test/app:1']}");
  PutNodeHolding("y", fifty);
  PutNodeHolding("z-silent", "");
  PutNodeHolding("z-tags", "{names: ['a:1', 'a:2', 'a:3', 'a:4', 'a:5']}");
  EXPECT_EQ(Fitting(PodWith("", "", "imagePullPolicy: Never")), "x y z-silent z-tags ");
}

TEST_F(PresumptionTest, ALocalImageIsKnownByAnyOfItsNames) {
  const std::string digest = "@sha256:" + std::string(64, 'a');
  PutNodeHolding("none", "{names: ['other:1']}");
  PutNodeHolding("x", "{names: ['docker.io/library/app:latest', 'r.test/b" + digest + "']}");
  PutNodeHolding("y", "{names: ['localhost/app:latest']}");
  const auto fitting = [&](const std::string& image) {
    return Fitting({.images = {image}, .local_images = {image}});
  };
  EXPECT_EQ(fitting("app"), "x y ");
  EXPECT_EQ(fitting("r.test/b:7" + digest), "x ");
  EXPECT_EQ(fitting("nowhere"), "none x y ");
}

TEST_F(PresumptionTest, StatedNeedsAndRequireSpecStillApplyToALocalImage) {
  const Pod pod = PodWith("", "", "imagePullPolicy: Never");
  world_.PutRequirement({"shop", "stated"}, {"x"});
  EXPECT_EQ(Fitting(pod), "x ");
  world_.view.config = test::ConfigOf("images: [{match: '*', requireSpec: true}]");
  const Decision decision = Decide(pod);
  EXPECT_THAT(decision.Describe(decision.CauseOf(0)), HasSubstr("imagePullPolicy: Never"));
}

TEST_F(PresumptionTest, AnImageThatAnotherContainerPullsIsLookedUp) {
  const Pod pod =
      PodWith("initContainers: [{image: 'r.test/app:1'}]", "", "imagePullPolicy: Never");
  EXPECT_TRUE(Decide(pod).needs().images.at(0).looked_up);
}

}  // namespace
}  // namespace nodefit::decision
