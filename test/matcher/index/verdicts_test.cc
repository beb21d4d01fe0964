#include "matcher/index/verdicts.h"

#include <array>
#include <random>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "matcher/features/feature_pool.h"
#include "matcher/features/instance_numbers.h"
#include "matcher/index/index_builder.h"
#include "matcher/index/verdict_cache.h"
#include "matcher/needs/checks.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

// Each node has a list of devices that no other has, mostly of models that others have too.
std::shared_ptr<const Snapshot> FleetOfDevices(std::mt19937& random, size_t count) {
  const FeaturePool pool;
  IndexBuilder builder;
  for (size_t i = 0; i < count; ++i) {
    FeatureDraft devices{.name = "pci.device", .instances = {{{"serial", absl::StrCat(i)}}}};
    for (size_t left = random() % 5; left > 0; --left) {
      devices.instances.push_back(
          {{"class", absl::StrCat(random() % 4)}, {"vendor", absl::StrCat(random() % 4)}});
    }
    FeatureDraft modules{.name = "kernel.loadedmodule", .flags = ElementList()};
    for (size_t left = random() % 4; left > 0; --left) {
      modules.flags->emplace_back(absl::StrCat("m", random() % 5), "");
    }
    std::vector<FeaturePtr> features = {pool.Intern({.name = std::string(kPlatformFeature)}),
                                        pool.Intern({.name = std::string(kTrustFeature)}),
                                        pool.Intern(modules)};
    if (i % 9 != 0) features.push_back(pool.Intern(devices));
    builder.Put({absl::StrCat("n", i), FeatureSet::ForNode(features, pool), i % 18 != 0});
  }
  return builder.Publish();
}

CheckPtr RandomDeviceCheck(std::mt19937& random) {
  const auto test_of_digit = [&] {
    constexpr std::array kOps = {"In", "NotIn", "Gt", "InRegexp"};
    return absl::StrCat("{op: ", kOps[random() % kOps.size()], ", value: ['", random() % 4, "']}");
  };
  std::string sets;
  for (size_t left = 1 + random() % 3; left > 0; --left) {
    absl::StrAppend(&sets, "{weight: ", random() % 4, ", rules: [{matchFeatures: [",
                    "{feature: kernel.loadedmodule, matchExpressions: {m", random() % 3,
                    ": {op: DoesNotExist}, m", 3 + random() % 2, ": {op: DoesNotExist}}},",
                    "{feature: pci.device, matchExpressions: {class: ", test_of_digit(),
                    ", vendor: ", test_of_digit(), "}}]}]},");
  }
  const std::string spec = "{version: v1alpha1, compatibilities: [" + sets + "]}";
  return SpecCheck(std::make_shared<ImageNeeds>(ImageNeeds{.spec = test::Compile(spec)}), {},
                   false);
}

Outcome OutcomeAlone(const Check& check, const Node& node) {
  std::vector<const Feature*> inputs;
  for (const std::string& feature : check.Features()) inputs.push_back(node.Input(feature));
  WorkMeter meter(kMaxStepsPerNode);
  TermMemo memo;
  return check.Evaluate(inputs, meter, memo);
}

TEST(VerdictTable, SharingWorkBetweenNodesChangesNoOutcome) {
  std::mt19937 random(5);
  const std::shared_ptr<const Snapshot> fleet = FleetOfDevices(random, 200);
  std::array<int, 2> seen = {};
  int interrupted = 0;
  for (int round = 0; round < 60; ++round) {
    const CheckPtr check = RandomDeviceCheck(random);
    VerdictTable table;
    table.Update(*check, *fleet, 1 + random() % 3000);
    interrupted += table.complete() ? 0 : 1;
    table.Update(*check, *fleet, int64_t{1} << 40);
    ASSERT_TRUE(table.complete());
    ForEachSlot(fleet->Occupied(), [&](Slot slot) {
      const Outcome alone = OutcomeAlone(*check, fleet->node(slot));
      EXPECT_EQ(table.outcome(slot), alone) << "round " << round << ", slot " << slot;
      EXPECT_EQ(Contains(table.fits(), slot), alone.fits);
      ++seen[alone.fits ? 1 : 0];
    });
  }
  EXPECT_GT(std::min(seen[0], seen[1]), 1000);
  EXPECT_GT(interrupted, 10);
}

TEST(InstanceNumbers, AreSharedOnlyByEqualInstancesThatComeAgain) {
  const Feature feature({.name = "f", .instances = {{{"a", "bc"}}, {{"ab", "c"}}}});
  InstanceNumbers numbers;
  EXPECT_EQ(numbers.Of(feature.instance(0)), 0);
  EXPECT_EQ(numbers.Of(feature.instance(1)), 0);
  const uint32_t first = numbers.Of(feature.instance(0));
  EXPECT_NE(first, 0);
  EXPECT_THAT(numbers.Of(feature.instance(1)), testing::Not(testing::AnyOf(0, first)));
  EXPECT_EQ(numbers.Of(feature.instance(0)), first);
}

TEST(VerdictCache, KeepsMostTablesWhenAFewTooManyTakeTurns) {
  VerdictCache cache(VerdictCache::kSmallBytes);
  const auto key = [](size_t number) { return absl::StrCat(std::string(1000, 'k'), number); };
  const std::shared_ptr<VerdictTable> held = cache.Get("held");
  for (size_t i = 0; i < 5000; ++i) cache.Get(key(i));
  const size_t room = cache.size();
  ASSERT_THAT(room, testing::AllOf(testing::Gt(500), testing::Lt(1048)));
  EXPECT_EQ(cache.Find("held"), nullptr);
  EXPECT_TRUE(held->complete());

  const size_t taking_turns = room + room / 20;
  size_t hits = 0;
  for (size_t i = 0; i < 10 * taking_turns; ++i) {
    hits += cache.Find(key(i % taking_turns)) == nullptr ? 0 : 1;
    cache.Get(key(i % taking_turns));
  }
  EXPECT_GT(hits, 5 * taking_turns);
}

TEST(NameHash, TheHashThatMarksAFreeSlotFindsNoNode) {
  std::vector<Slot> slots;
  Snapshot().FindAll({0}, slots);
  EXPECT_EQ(slots, std::vector<Slot>{kNoSlot});
}

TEST(NameHash, NamesThatDifferInAnyByteAreToldApart) {
  for (size_t size = 1; size < 70; ++size) {
    const std::string name(size, 'a');
    EXPECT_EQ(HashName(name), HashName(std::string(name)));
    EXPECT_NE(HashName(name), HashName(name + "a"));
    for (size_t at = 0; at < size; ++at) {
      std::string other = name;
      other[at] = 'b';
      EXPECT_NE(HashName(name), HashName(other)) << other;
    }
  }
}

}  // namespace
}  // namespace nodefit::matcher
