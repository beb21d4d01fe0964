#include "extender/repair/rules.h"

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "test/support/fixtures.h"

namespace nodefit::repair {
namespace {

constexpr config::Config::Repair kUsualLimits = {.per_minute = 6};

Case Repairable(int workload, int kind, int serial, absl::Time created) {
  return {.is_down = true,
          .keeps_failing = true,
          .fails_at_start = true,
          .has_home = true,
          .has_replacing_controller = true,
          .is_placed_by_nodefit = true,
          .is_enforced = true,
          .created = created,
          .eviction = {.workload = absl::StrCat(workload),
                       .trial = absl::StrCat(workload, "/", kind),
                       .pod = absl::StrCat(serial)},
          .inquiry = Inquiry{false, true, true, true}};
}

// The conditions as the manual states them, apart from the limits.
bool ManualAllows(const Case& crash) {
  const bool need_explains_it = crash.is_down && crash.keeps_failing && crash.fails_at_start &&
                                (crash.runs_on_a_home || !crash.fails_on_a_home) &&
                                !(crash.is_presumed && crash.is_healthy_on_an_unfit_node);
  const bool has_home = crash.has_home && crash.inquiry->volumes_allow_a_home;
  const bool is_replaced = crash.has_replacing_controller && crash.inquiry->will_be_replaced &&
                           crash.is_placed_by_nodefit && crash.inquiry->replacement_is_placed &&
                           crash.is_enforced && !crash.inquiry->awaits_predecessor;
  const bool loses_nothing =
      !crash.has_healthy_container && !crash.has_starting_container && !crash.may_lose_data;
  return !crash.inquiry->failed && need_explains_it && has_home && is_replaced && loses_nothing;
}

TEST(RepairRules, EveryCombinationOfFactsGetsTheManualsAnswer) {
  const absl::Time now = absl::FromUnixSeconds(1'800'000'000);
  Case crash;
  for (uint32_t bits = 0; bits < 1U << 20; ++bits) {
    crash.inquiry.emplace();
    config::Config::Repair limits;
    uint32_t left = bits;
    for (bool* fact : {&crash.is_down,
                       &crash.keeps_failing,
                       &crash.fails_at_start,
                       &crash.is_presumed,
                       &crash.runs_on_a_home,
                       &crash.fails_on_a_home,
                       &crash.is_healthy_on_an_unfit_node,
                       &crash.has_home,
                       &crash.has_replacing_controller,
                       &crash.is_placed_by_nodefit,
                       &crash.is_enforced,
                       &crash.has_healthy_container,
                       &crash.has_starting_container,
                       &crash.may_lose_data,
                       &crash.inquiry->failed,
                       &crash.inquiry->will_be_replaced,
                       &crash.inquiry->replacement_is_placed,
                       &crash.inquiry->volumes_allow_a_home,
                       &crash.inquiry->awaits_predecessor,
                       &limits.evict}) {
      *fact = (left & 1) != 0;
      left >>= 1;
    }
    const bool evicts = Decide(crash, {}, limits, now).outcome == Outcome::kEvict;
    if (evicts != (limits.evict && ManualAllows(crash))) FAIL() << bits;
    crash.inquiry.reset();
    if (Decide(crash, {}, limits, now).outcome == Outcome::kEvict) FAIL() << bits;
  }
}

// A cluster in which Pods crash at random, and replicas with only the stored ledger in common try
// to evict them. A replica may die between its entry and its call, and a replacement may come back.
class RepairModel {
 public:
  explicit RepairModel(uint32_t seed) : random_(seed) {}

  void Step() {
    now_ += absl::Milliseconds(Below(4000));
    if (crashing_.size() < 30 && Below(3) == 0) {
      const int workload = Below(8);
      Case& crash = crashing_.emplace_back(Repairable(workload, Below(2), ++serial_, now_));
      crash.created -= absl::Hours(workload < 6 ? 48 : 0);
      crash.is_presumed = workload % 2 == 0;
      crash.runs_on_a_home = workload % 4 == 0;
      crash.may_lose_data = Below(20) == 0;
    }
    if (crashing_.empty()) return;
    const auto crash = crashing_.begin() + Below(static_cast<int>(crashing_.size()));
    Ledger ledger = test::Must(Ledger::FromData(stored_));
    const Ruling ruling = Decide(*crash, ledger, kUsualLimits, now_);
    ++outcomes[ruling.outcome];
    if (ruling.outcome == Outcome::kRateLimit) {
      ASSERT_NE(Decide(*crash, ledger, kUsualLimits, ruling.retry_at).outcome, Outcome::kRateLimit);
      ASSERT_LE(ruling.retry_at, now_ + absl::Seconds(65));
    } else if (ruling.outcome != Outcome::kEvict) {
      crashing_.erase(crash);
    } else {
      if (ruling.entry) ledger.Add(*ruling.entry);
      stored_ = ledger.AsData();
      if (Below(10) == 0) return;
      evicted.emplace_back(now_ + kEntryHoldsFor / 2 * Below(100) / 100, *crash);
      crashing_.erase(crash);
    }
  }

  std::vector<std::pair<absl::Time, Case>> evicted;
  std::map<Outcome, int> outcomes;

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }

  std::mt19937 random_;
  absl::Time now_ = absl::FromUnixSeconds(1'800'000'000);
  int serial_ = 0;
  std::vector<Case> crashing_;
  doc::Value stored_;
};

TEST(RepairRules, NoHistoryGetsPastALimit) {
  for (uint32_t seed = 0; seed < 4; ++seed) {
    RepairModel model(seed);
    for (int step = 0; step < 700; ++step) model.Step();
    for (const auto& [time, crash] : model.evicted) {
      const auto count = [&, &start = time](auto holds) {
        return std::ranges::count_if(model.evicted, [&](const auto& each) {
          return holds(each.second, each.first >= start && each.first < start + absl::Minutes(1));
        });
      };
      const Eviction& own = crash.eviction;
      EXPECT_TRUE(ManualAllows(crash));
      EXPECT_LE(count([](const Case&, bool in_minute) { return in_minute; }), 6);
      EXPECT_LE(count([&](const Case& other, bool in_minute) {
                  return in_minute && other.eviction.workload == own.workload;
                }),
                3);
      const auto of_trial =
          count([&](const Case& other, bool) { return other.eviction.trial == own.trial; });
      if (crash.is_presumed && !crash.runs_on_a_home) {
        EXPECT_EQ(of_trial, 1);
      }
      // Some of these may be older than the first eviction, and so not be returns.
      if (own.workload == "7") {
        EXPECT_LE(of_trial, 8);
      }
    }
    EXPECT_GT(model.evicted.size(), 50);
    for (const Outcome each : {Outcome::kRateLimit, Outcome::kUnproven, Outcome::kReturns})
      EXPECT_GT(model.outcomes[each], 0) << NameOf(each);
  }
}

TEST(Ledger, Version1OpensWholeAndALaterOneIsRefused) {
  const Ledger ledger = test::Must(Ledger::FromData(test::Yaml(R"({version: "1", evictions: '[
      {"time":"2026-12-30T10:00:00.250Z","namespace":"shop","workload":"w","trial":"t","pod":"p",
       "return":true}]'})")));
  const absl::Time time = absl::FromUnixMillis(1'798'624'800'250);
  EXPECT_THAT(ledger.entries, testing::ElementsAre(Eviction{time, "shop", "w", "t", "p", true}));
  EXPECT_THAT(test::ErrorOf(Ledger::FromData(test::Yaml("{version: '2'}"))),
              testing::HasSubstr("knows only version 1"));
}

}  // namespace
}  // namespace nodefit::repair
