#include "extender/rollout/isolation.h"
#include "extender/rollout/state.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "test/support/fixtures.h"

namespace nodefit::rollout {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Stored in users' clusters: this text must stay readable, and be what is written.
constexpr const char* kVersion1 =
    R"({"version":"1","pools":"{\"gpu\":{\"isolatedAt\":\"2026-03-01T12:00:00Z\",)"
    R"(\"stale\":[\"gpu-1\",\"gpu-2\"]},\"spot\":{\"acknowledged\":[\"spot-7\"]}}"})";

// Ready nodes "0", "1" and so on, of which the first are stale.
Reports PoolWith(int ready, int stale) {
  PoolReports pool;
  for (int i = 0; i < ready; ++i) pool.ready.insert(std::to_string(i));
  for (int i = 0; i < stale; ++i) pool.stale.insert(std::to_string(i));
  return {{"p", pool}};
}

State After(const State& state, const Reports& reports) {
  return Advance(state, reports, {}, absl::UnixEpoch());
}

TEST(RolloutState, Version1IsPinned) {
  const State state = {{"gpu", {"2026-03-01T12:00:00Z", {"gpu-1", "gpu-2"}}},
                       {"spot", {.acknowledged = {"spot-7"}}}};
  EXPECT_EQ(test::Must(ParseState(test::Must(doc::ParseJson(kVersion1)))), state);
  EXPECT_EQ(doc::ToJson(StateAsData(state)), kVersion1);
}

TEST(RolloutState, WhatIsNotUnderstoodIsAnError) {
  const auto error = [](const char* data) { return test::ErrorOf(ParseState(test::Yaml(data))); };
  EXPECT_EQ(error("{}"), "OK");
  EXPECT_THAT(error("{version: '2', pools: '{}'}"), HasSubstr("knows only version 1"));
  EXPECT_THAT(error("{other: data}"), HasSubstr("knows only version 1"));
  EXPECT_THAT(error("{version: '1', pools: '{'}"), HasSubstr("data.pools:1:2"));
  EXPECT_THAT(error(R"({version: '1', pools: '{"p": {"isolated": 1}}'})"), HasSubstr("isolated"));
}

TEST(Isolation, TakesThreeNodesAndHalfOfThoseThatAreReady) {
  EXPECT_THAT(After({}, PoolWith(2, 2)), IsEmpty());
  EXPECT_THAT(After({}, PoolWith(7, 3)), IsEmpty());
  EXPECT_THAT(After({}, PoolWith(2, 20)), IsEmpty());
  EXPECT_THAT(IsolatedPools(After({}, PoolWith(6, 3))), ElementsAre("p"));
}

TEST(Isolation, OutlastsRecoveryAndThePoolItself) {
  const State isolated = After({}, PoolWith(3, 3));
  EXPECT_EQ(After(isolated, PoolWith(3, 0)), isolated);
  EXPECT_EQ(After(isolated, {}), isolated);
}

TEST(Isolation, AcknowledgedNodesCountAgainOnlyAfterTheyReport) {
  State state = After({}, PoolWith(10, 5));
  state["p"] = Confirmed(state["p"], {"5"});
  EXPECT_EQ(After(state, PoolWith(10, 8)), state);
  EXPECT_THAT(After(state, PoolWith(10, 9))["p"].stale, ElementsAre("6", "7", "8"));
  EXPECT_THAT(IsolatedPools(After(After(state, PoolWith(10, 0)), PoolWith(10, 5))),
              ElementsAre("p"));
}

}  // namespace
}  // namespace nodefit::rollout
