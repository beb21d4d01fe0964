#include <algorithm>
#include <array>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "gmock/gmock.h"
#include "matcher/base/digest.h"
#include "matcher/needs/checks.h"
#include "matcher/needs/need.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

std::string DigestOfSpec(absl::string_view spec, const std::vector<std::string>& tags = {}) {
  const auto needs = std::make_shared<ImageNeeds>(ImageNeeds{.spec = test::Compile(spec)});
  return Need{SpecCheck(needs, tags, false), Origin::kArtifact}.Digest();
}

std::string DigestOfSets(absl::string_view sets, const std::vector<std::string>& tags = {}) {
  return DigestOfSpec(absl::StrCat("{version: v1alpha1, compatibilities: [", sets, "]}"), tags);
}

std::string SetOf(absl::string_view expressions, absl::string_view keys = "") {
  return absl::StrCat("{rules: [{matchFeatures: [{feature: f, matchExpressions: {", expressions,
                      "}}]}], ", keys, "},");
}

// These will be in node labels and stored state, so no release may change them.
TEST(NeedDigest, IsTheSameInEveryRelease) {
  EXPECT_EQ(DigestOfSets(SetOf("a: {op: In, value: [x, y]}", "weight: 3")),
            "6d510d69fbdc1c03f035ca83140d804e9d63733cf6e319d4fb29d04e06681fea");
  EXPECT_EQ((Need{DeclaredCheck({"A", "B"}), Origin::kDeclaredFeature}.Digest()),
            Sha256("declared A,B"));
}

TEST(NeedDigest, IgnoresWhatOnlyPeopleRead) {
  const std::string digest = DigestOfSets(SetOf("a: {op: In, value: [x, y]}, b: {op: Exists}"));
  EXPECT_EQ(digest, DigestOfSets(SetOf("b: {op: Exists}, a: {op: In, value: ['y', x]}",
                                       "tag: t, description: words")));
  EXPECT_EQ(DigestOfSets(SetOf("a: {op: Exists}", "tag: t") + SetOf("b: {op: Exists}"), {"t"}),
            DigestOfSets(SetOf("a: {op: Exists}")));
}

TEST(NeedDigest, DiffersWheneverAVerdictOrScoreMay) {
  const std::vector<std::string> sets = {
      SetOf("a: {op: In, value: [x, y]}"),
      SetOf("a: {op: In, value: [xy]}"),
      SetOf("a: {op: In, value: ['1:x1:y']}"),
      SetOf("a: {op: NotIn, value: [x, y]}"),
      SetOf("b: {op: In, value: [x, y]}"),
      SetOf("a: {op: In, value: [x, y]}", "weight: 1"),
      SetOf("a: {op: Ge, value: ['1']}"),
      SetOf("a: {op: Ge, value: ['1'], type: version}"),
      SetOf(""),
      SetOf("") + SetOf("a: {op: Exists}"),
      "{rules: [{matchFeatures: [{feature: f}]}]}",
      "{rules: [{matchFeatures: [{feature: g}]}]}",
      "{rules: [{matchFeatures: [{feature: f, matchName: {op: Exists}}]}]}",
      "{rules: [{matchFeatures: [{feature: f}, {feature: g}]}]}",
      "{rules: [{matchAny: [{matchFeatures: [{feature: f}]}, {matchFeatures: [{feature: g}]}]}]}",
      "{rules: [{matchFeatures: [{feature: f}], vars: {v: a}}]}",
      "{rules: [{matchFeatures: [{feature: f}], varsTemplate: v=a}]}",
      "{rules: [{matchFeatures: [{feature: f}], varsTemplate: v=b}]}"};
  std::set<std::string> digests;
  for (const std::string& each : sets)
    EXPECT_TRUE(digests.insert(DigestOfSets(each)).second) << each;
}

TEST(ImageNeeds, ChecksOnlyPlatformsThatANodeCanReport) {
  const auto runs_on_arm = [](const std::vector<Platform>& built_for) {
    ImageNeeds needs;
    std::vector<Build> builds(built_for.size());
    for (size_t i = 0; i < builds.size(); ++i) builds[i].platform = built_for[i];
    needs.SetBuilds(builds);
    return needs.RunsOn({"linux", "arm64"});
  };
  EXPECT_TRUE(runs_on_arm({{"wasip1", "wasm"}}));
  EXPECT_TRUE(runs_on_arm({{"linux", "amd64"}, {"wasi", "wasm32"}}));
  EXPECT_TRUE(runs_on_arm({{"kraftcloud", "amd64"}}));
  EXPECT_TRUE(runs_on_arm({{"linux", "arm"}}));
  EXPECT_FALSE(runs_on_arm({{"linux", "amd64"}, {"plan9", "arm64"}}));
  EXPECT_FALSE(runs_on_arm({{"windows", "arm64"}}));
}

TEST(Platform, IsParsedAsNfdDoes) {
  for (const char* text : {"linux", "linux:5.4", "linux/amd64:5.4", "linux/x86_64/v3:5/4"}) {
    EXPECT_EQ(test::Must(Platform::Parse(text, "x86_64")).ToString(), "linux/amd64") << text;
  }
  for (const char* text : {"/amd64", "linux/", ":5.4", "linux/amd64/v3/more"}) {
    EXPECT_FALSE(Platform::Parse(text, "amd64").ok()) << text;
  }
}

TEST(WorkMeter, ManyPatternsInOnePassGiveWhatEachAloneGives) {
  const std::vector<std::string> pool = {"^ab", "b$",   "^c$",  "(?i)AC",  "a.c",  "\\Qa+",
                                         "^$",  "c{3}", "\\bb", "[ab]{4}", "x|^bb"};
  std::mt19937 random(1);
  std::array<int, 2> results = {};
  for (int round = 0; round < 500; ++round) {
    std::vector<std::string> patterns = pool;
    std::shuffle(patterns.begin(), patterns.end(), random);
    patterns.resize(9);
    std::string text(random() % 5, ' ');
    for (char& letter : text) letter = "abc+ "[random() % 5];
    const int64_t limit = 20 + static_cast<int64_t>(random() % 200);
    WorkMeter alone(limit);
    const bool expected = std::ranges::any_of(patterns, [&](const std::string& each) {
      return !alone.exhausted() && alone.Search(each, 40, text);
    });
    WorkMeter together(limit);
    ASSERT_EQ(together.SearchAny(patterns, std::vector<size_t>(9, 40), text), expected) << text;
    ASSERT_EQ(together.spent(), alone.spent()) << text;
    ++results[expected ? 1 : 0];
  }
  EXPECT_GT(std::min(results[0], results[1]), 50);
}

TEST(WorkMeter, ACallsBudgetPaysForTheStatesThatASearchMayBuild) {
  const std::string text(1000, 'a');
  WorkMeter usual(10'000);
  EXPECT_TRUE(usual.Search("a+$", 20, text));
  WorkMeter in_a_call(10'000, WorkMeter::Pricing::kWorstCase);
  EXPECT_FALSE(in_a_call.Search("a+$", 20, text));
  EXPECT_TRUE(in_a_call.exhausted());
}

}  // namespace

}  // namespace nodefit::matcher
