#include "matcher/spec/parse.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/spec/pattern.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

using testing::HasSubstr;

std::string SpecError(const std::string& text) { return test::ErrorOf(ParseSpec(text, "s.yaml")); }

std::string SpecWithRule(absl::string_view rule) {
  return absl::StrCat("version: v1alpha1\ncompatibilities:\n- rules:\n  - ", rule, "\n");
}

std::string SpecWithExpression(absl::string_view expression) {
  return test::SpecOfTerms(absl::StrCat("{feature: a.b, matchExpressions: {x: ", expression, "}}"));
}

TEST(ParseSpec, SpecsShareTheExpressionsThatAskTheSameAndNoOthers) {
  const auto expressions_of = [](absl::string_view map, const std::string& above) {
    const std::string terms = absl::StrCat("{feature: a.b, matchExpressions: ", map, "}");
    const Spec spec = test::Must(ParseSpec(above + test::SpecOfTerms(terms), "s.yaml"));
    return spec.sets[0].rules[0].match_features[0].expressions;
  };
  const auto maps = {"{}",
                     "{x: {op: Ge, value: ['1']}}",
                     "{y: {op: Ge, value: ['1']}}",
                     "{x: {op: Gt, value: ['1']}}",
                     "{x: {op: Ge, value: ['2']}}",
                     "{x: {op: Ge, value: ['1'], type: version}}",
                     "{x: {op: Exists}, y: {op: Exists}}",
                     "{y: {op: Exists}, x: {op: Exists}}"};
  for (const absl::string_view one : maps) {
    for (const absl::string_view other : maps) {
      EXPECT_EQ(expressions_of(one, "") == expressions_of(other, "# Moved down.\n"), one == other)
          << one << " " << other;
    }
  }
}

TEST(ParseSpec, NamesEachMistakeAndItsPlace) {
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {"", "s.yaml:1:1: the spec has no compatibility sets"},
           {"words", "must be a map"},
           {"a: [", "s.yaml:"},
           {"kind: Pod", "kind \"Pod\" is no spec"},
           {"kind: NodeFeatureRule", "spec.rules has no rules"},
           {"compatibilities: [{rules: [{}]}]", "version is missing"},
           {"version: v2", "s.yaml:1:10: version \"v2\" is unknown"},
           {"version: v1alpha1", "no compatibility sets"},
           {"{version: v1alpha1, compatibilities: [{tag: a}]}", "has no rules"},
           {"{version: v1alpha1, compatibilities: [{weight: 1.5}]}", "whole number"},
           {SpecWithRule(""), "this rule is empty"},
           {SpecWithRule("matchFeature: []"), "s.yaml:4:5: unknown key \"matchFeature\"; did you"},
           {SpecWithRule("{name: a, Name: b}"), "repeated key \"Name\""},
           {SpecWithRule("matchFeatures: {feature: a}"), "must be a list"},
           {SpecWithRule("matchAny: [null]"), "entry is empty"},
           {SpecWithRule("vars: {a: [b]}"), "a must be text"},
           {SpecWithRule("varsTemplate: '{{ env }}'"),
            "s.yaml:4:19: varsTemplate, line 1: \"env\""},
           {test::SpecOfTerms("{matchName: {op: Exists}}"), "names no feature"},
           {SpecWithExpression("null"), "has no expression"},
           {SpecWithExpression("{op: Exists}, x: {op: Exists}"), "use GeLe for a range"},
           {SpecWithExpression("{op: exists}"), "did you mean \"Exists\"?"},
           {SpecWithExpression("{op: Exists, value: [a]}"), "takes no values, not 1"},
           {SpecWithExpression("{op: In}"), "one value or more"},
           {SpecWithExpression("{op: In, value: [null]}"), "put it in quotes"},
           {SpecWithExpression("{op: Gt, value: [1, 2]}"), "takes one value"},
           {SpecWithExpression("{op: Gt, value: [5.4]}"), "add \"type: version\""},
           {SpecWithExpression("{op: Gt, value: [x], type: version}"), "is not a version"},
           {SpecWithExpression("{op: Gt, value: [1], type: int}"), "unknown type"},
           {SpecWithExpression("{op: GeLe, value: [2, 2]}"), "must ascend"},
           {SpecWithExpression("{op: InRegexp, value: ['(']}"), "invalid pattern"},
       }) {
    EXPECT_THAT(SpecError(text), HasSubstr(error)) << text;
  }
}

TEST(ParseSpec, HoldsToItsLimits) {
  const std::string valid = SpecWithRule("name: a");
  EXPECT_EQ(SpecError(valid + std::string(kMaxSpecBytes - valid.size(), '#')), "OK");
  EXPECT_THAT(SpecError(valid + std::string(kMaxSpecBytes, '#')), HasSubstr("limit of 1 MiB"));
  EXPECT_THAT(SpecError(SpecWithExpression(R"({op: InRegexp, value: ['\pL{1000}']})")),
              HasSubstr("limit of 256 KiB"));
  std::string patterns = "p";
  for (size_t i = 1; i < kMaxPatterns; ++i) absl::StrAppend(&patterns, ", p", i);
  EXPECT_EQ(SpecError(SpecWithExpression("{op: InRegexp, value: [p, " + patterns + "]}")), "OK");
  EXPECT_THAT(SpecError(SpecWithExpression("{op: InRegexp, value: [q, " + patterns + "]}")),
              HasSubstr("limit of 256 patterns"));
}

TEST(ReadSpec, ReportsEveryMistakeAndOnlyWarnsOutsideRules) {
  const SpecReading reading = test::Must(ReadSpec(
      "{version: v1alpha1, note: a, compatibilities: [{rules: [{nam: a}, {var: b}]}]}", "s.yaml"));
  ASSERT_EQ(reading.findings.size(), 3);
  EXPECT_EQ(reading.findings[0].severity, Finding::Severity::kWarning);
  EXPECT_EQ(reading.findings[1].severity, Finding::Severity::kError);
  EXPECT_EQ(reading.findings[2].severity, Finding::Severity::kError);
}

TEST(ParseSpec, AddsUpTheSetsOfSeveralDocuments) {
  const Spec spec = test::Must(
      ParseSpec(SpecWithRule("name: a") +
                    "---\n{kind: NodeFeatureRule, spec: {rules: [{name: b}, {name: c}]}}\n"
                    "---\n{kind: NodeFeatureGroup, spec: {featureGroupRules: [{name: d}]}}",
                "s.yaml"));
  ASSERT_EQ(spec.sets.size(), 4);
  EXPECT_EQ(spec.sets[3].rules.at(0).name, "d");
}

// These files belong to other projects, so they are kept beside the repository and not in it.
TEST(ParseSpec, LoadsThePublicSamples) {
  const std::string folder = test::SourcePath("../shared/samples");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << folder << " is absent";
  int loaded = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    const std::string name = file.path().filename();
    if (name == "README.md") continue;
    const std::string error = SpecError(test::FileContents(file.path()));
    if (name == "ocifit-dialect-flavor.json") {
      EXPECT_THAT(error, HasSubstr("matchExpressions must be a map"));
    } else if (name == "nfd-api-crds.yaml") {
      EXPECT_THAT(error, HasSubstr("\"CustomResourceDefinition\" is no spec"));
    } else {
      EXPECT_EQ(error, "OK") << name;
      ++loaded;
    }
  }
  EXPECT_GE(loaded, 10);
}

}  // namespace
}  // namespace nodefit::matcher
