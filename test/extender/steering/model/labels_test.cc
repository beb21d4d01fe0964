// From needs to labels and to an affinity. test/e2e/test_steering_selection.py holds the two
// together.

#include "extender/steering/model/labels.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cluster/steering_marks.h"
#include "extender/steering/model/demand.h"
#include "gmock/gmock.h"
#include "matcher/needs/checks.h"
#include "test/extender/world.h"

namespace nodefit::steering {
namespace {

using matcher::Strength;

class SteeringLabelsTest : public testing::Test {
 protected:
  // The node's change for a spec of the modules x, which weighs more, and y; as in "fit=10 -unfit".
  std::string Change(const std::string& node, Strength strength = Strength::kRequired,
                     Phase phase = Phase::kReady) {
    const cluster::View& view = world_.Publish();
    const SavedNeed saved{
        .hash = "h", .need = {.check = check_, .strength = strength}, .phase = phase};
    const NodeChange change =
        ChangeFor(view.index->Find(node), {{&saved, decider_.VerdictsOf("", check_, view)}}, view,
                  {absl::UnixEpoch()});
    return absl::StrJoin(change.labels, " ", [](std::string* out, const auto& label) {
      const std::string kind = label.first.substr(0, label.first.find('.'));
      *out += label.second ? absl::StrCat(kind, "=", *label.second) : "-" + kind;
    });
  }

  const std::string fit_ = absl::StrCat(cluster::kFitPrefix, "h: '10',");
  const std::string unfit_ = absl::StrCat(cluster::kUnfitPrefix, "h: 'true',");
  test::World world_{
      "steering: {enabled: true, forecastPools: [a]}, rollout: {poolLabels: [pool], poolModes: "
      "{trial: Audit}}"};
  decision::Decider decider_;
  const matcher::CheckPtr check_ = matcher::SpecCheck(
      std::make_shared<matcher::ImageNeeds>(
          matcher::ImageNeeds{.spec = test::Compile(test::ModuleSpec({"x:100", "y:40"}))}),
      {}, false);
};

TEST_F(SteeringLabelsTest, FollowTheVerdictButSurviveADoubt) {
  world_.PutNodeWith("gains", {"y"}, unfit_ + "pool: a");
  world_.PutNodeWith("keeps", {"x"}, fit_);
  world_.PutNodeWith("loses", {}, fit_);
  world_.PutNodeWith("loses-in-pool", {}, fit_ + "pool: a");
  world_.PutNode("doubted", "", fit_ + "pool: a");
  world_.PutNode("unknown", "", "pool: a");
  world_.PutNodeWith("audited", {}, "pool: trial");
  world_.PutNode("once-audited", "", absl::StrCat(cluster::kFitPrefix, "h: audit"));
  EXPECT_EQ(Change("gains"), "fit=4 -unfit");
  EXPECT_EQ(Change("keeps"), "");
  EXPECT_EQ(Change("loses"), "-fit");
  EXPECT_EQ(Change("loses-in-pool"), "-fit unfit=true");
  EXPECT_EQ(Change("doubted"), "");
  EXPECT_EQ(Change("unknown"), "unfit=true");
  EXPECT_EQ(Change("audited"), "fit=audit");
  EXPECT_EQ(Change("once-audited"), "-fit");

  EXPECT_EQ(Change("loses-in-pool", Strength::kPreferred), "-fit");
  EXPECT_EQ(Change("audited", Strength::kPreferred), "");
  EXPECT_EQ(Change("keeps", Strength::kRequired, Phase::kDropping), "-fit");
}

TEST_F(SteeringLabelsTest, AreHiddenFromSpecs) {
  world_.PutNodeWith("n", {}, fit_ + "pool: a");
  EXPECT_EQ(world_.Publish().index->node(0).features.Find("k8s.label")->attributes().size(), 1);
}

TEST_F(SteeringLabelsTest, APreferredNeedOnlyAddsPreferences) {
  const matcher::Need need{
      .check = check_, .origin = matcher::Origin::kCuda, .strength = Strength::kPreferred};
  State state;
  state.Put(SavedNeed{.hash = HashOf(need), .need = need, .phase = Phase::kReady, .scores = {10}});
  decision::Decider decider;
  world_.PutNodeWith("lacks", {});
  const Demand demand = Demand::Of("shop", {.needs = {need}}, world_.Publish(), state, decider);
  ASSERT_TRUE(demand.IsReadyIn(state));
  const Additions additions = AdditionsFor(demand, state, *world_.view.config, true);
  EXPECT_THAT(additions.alternatives, testing::IsEmpty());
  ASSERT_EQ(additions.preferences.size(), 1);
  EXPECT_EQ(additions.preferences[0].weight, 100);
  EXPECT_NE(HashOf(need), HashOf({.check = check_}));
}

TEST_F(SteeringLabelsTest, FargatesNodesGetNone) {
  world_.PutNodeWith("fargate", {"x"}, "eks.amazonaws.com/compute-type: fargate");
  EXPECT_EQ(Change("fargate"), "");
  EXPECT_TRUE(Steers(world_.view, {}));
  EXPECT_FALSE(Steers(world_.view, {.scheduler_name = "fargate-scheduler"}));
}

TEST_F(SteeringLabelsTest, NoPodIsSteeredOnAutopilot) {
  world_.PutNodeWith("gk3-shop-pool-1-5c2f", {"x"});
  EXPECT_FALSE(Steers(world_.Publish(), {}));
}

TEST(SteeredAffinity, ItsPreferencesOnlyBreakTiesAmongThePodsOwn) {
  const auto weights_beside = [](absl::string_view own) {
    NodeAffinity affinity = NodeAffinity::Of(test::Yaml(
        absl::StrCat("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [",
                     own, "]}}")));
    affinity.Add({.preferences = {{100, {"a", "Exists"}}, {100, {"b", "Exists"}}}});
    const doc::Value value = affinity.ToValue();
    return absl::StrJoin(value.members()[0].items(), ",", [](std::string* out, const auto& each) {
      absl::StrAppend(out, *each["weight"].AsInteger());
    });
  };
  EXPECT_EQ(weights_beside(""), "100,100");
  EXPECT_EQ(weights_beside("{weight: 80}"), "80,10,10");
  EXPECT_EQ(weights_beside("{weight: 80}, {weight: 64}"), "80,64,2,2");
  EXPECT_EQ(weights_beside("{weight: 1}"), "1");
}

TEST(SteeredAffinity, KeepsWhatAnotherWebhookAddedAfterIt) {
  NodeAffinity affinity = NodeAffinity::Of(
      test::Yaml("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                 "{nodeSelectorTerms: [{matchExpressions: [{key: live, operator: Exists}, "
                 "{key: zone, operator: Exists}]}, {matchExpressions: [{key: forecast, operator: "
                 "Exists}]}]}}}"));
  affinity.Remove({{{"live", "Exists"}}, {{"forecast", "Exists"}}});
  EXPECT_THAT(affinity.terms(), testing::ElementsAre(NodeAffinity::Term{{{"zone", "Exists"}}}));
}

TEST(SteeredAffinity, FillsItsReservedCopiesWhateverTheirNumber) {
  const Additions additions{.alternatives = {{{"live", "Exists"}}, {{"forecast", "Exists"}}}};
  const auto filled = [&](size_t copies) {
    NodeAffinity affinity = NodeAffinity::Of(test::Yaml(
        "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
        "{nodeSelectorTerms: [{matchExpressions: [{key: live, operator: Exists}]}, {}]}}}"));
    const std::vector<NodeAffinity::Term> own = affinity.terms();
    affinity.Reserve(copies);
    affinity.Fill(additions);
    std::vector<std::string> added;
    for (const NodeAffinity::Term& term : affinity.terms())
      added.push_back(term.empty() ? "" : term.expressions.at(1).key);
    affinity.Remove(additions.alternatives);
    EXPECT_EQ(affinity.terms(), own);
    return absl::StrJoin(added, ",");
  };
  EXPECT_EQ(filled(1), "live,");
  EXPECT_EQ(filled(2), "live,forecast,");
  EXPECT_EQ(filled(3), "live,live,forecast,");
}

}  // namespace
}  // namespace nodefit::steering
