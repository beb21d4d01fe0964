#include "matcher/eval/program.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "matcher/eval/explain.h"
#include "matcher/spec/parse.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

using test::Compile;
using test::NodeFeatures;
using test::SpecOfTerms;
using test::Yaml;

Verdict Judge(const Program& program, const FeatureSet& node, const EvaluateOptions& options = {}) {
  WorkMeter meter(kMaxStepsPerNode);
  return program.Evaluate(program.InputsFrom(node), meter, options);
}

std::string RuleDigits(const Trace& trace) {
  std::vector<std::string> sets;
  for (const Trace::SetStep& set : trace.sets) {
    std::string& digits = sets.emplace_back();
    for (const Trace::RuleStep& rule : set.rules) digits += rule.truth == Truth::kYes ? '1' : '0';
  }
  return absl::StrJoin(sets, "|");
}

TEST(Program, AgreesWithNfdOnEveryRuleCase) {
  std::vector<FeatureSet> nodes;
  for (const doc::Value& node : test::Cases("rules-nodes.json"))
    nodes.push_back(NodeFeatures(node));
  const std::vector<doc::Value> cases = test::Cases("rules.jsonl");
  ASSERT_EQ(cases.size(), 600);
  for (const doc::Value& each : cases) {
    SCOPED_TRACE(each["id"].text());
    const auto program = Compile(doc::ToJson(each["spec"]));
    TermMemo memo;
    std::string fits;
    std::vector<std::string> rules;
    for (const FeatureSet& node : nodes) {
      const Verdict verdict = Judge(*program, node, {.memo = &memo});
      fits += verdict.fits == Truth::kYes ? '1' : '0';
      Trace trace;
      EXPECT_EQ(Judge(*program, node, {.trace = &trace}).fits, verdict.fits);
      rules.push_back(RuleDigits(trace));
      if (verdict.fits == Truth::kYes) continue;
      EXPECT_NE(DescribeUnmet(verdict.unmet), "");
      EXPECT_FALSE(ListMismatches(*program, trace).empty());
    }
    EXPECT_EQ(fits, each["fits"].text());
    EXPECT_EQ(rules, each["rules"].Texts());
  }
}

TEST(Program, ReadsSpecsAsTyped) {
  const std::vector<doc::Value> cases = test::Cases("as-typed.jsonl");
  ASSERT_EQ(cases.size(), 46);
  for (const doc::Value& each : cases) {
    absl::StatusOr<Spec> spec = ParseSpec(each["spec"].text(), "spec.yaml");
    std::string result = "invalid";
    if (spec.ok()) {
      const Verdict verdict = Judge(Program(*std::move(spec)), NodeFeatures(each["features"]));
      result = verdict.fits == Truth::kYes ? "fit" : "unfit";
    }
    EXPECT_EQ(result, each["expect"].text()) << each["id"].text();
  }
}

TEST(Program, AnUnknownFeatureIsNotTurnedIntoYesByABackReference) {
  const auto program = Compile(R"(
version: v1alpha1
compatibilities:
- rules:
  - {vars: {bad: "true"}, matchFeatures: [{feature: kernel.loadedmodule}]}
  - matchFeatures: [{feature: k8s.label}]
- rules:
  - matchFeatures: [{feature: rule.matched, matchExpressions: {bad: {op: DoesNotExist}}}]
)");
  WorkMeter meter(kMaxStepsPerNode);
  EXPECT_EQ(program->Evaluate({nullptr, Feature::Unknown()}, meter).fits, Truth::kUnknown);
  EXPECT_EQ(program->Evaluate({nullptr, nullptr}, meter).fits, Truth::kYes);
}

TEST(Program, TagsSelectSetsAndWeights) {
  const auto program = Compile(R"(
version: v1alpha1
compatibilities:
- {tag: fast, weight: 100, rules: [{matchFeatures: [{feature: absent}]}]}
- {tag: slow, weight: 10, rules: [{name: always}]}
)");
  const std::vector<std::string> fast = {"fast"};
  const std::vector<std::string> other = {"other"};
  EXPECT_EQ(Judge(*program, {}).weight, 10);
  EXPECT_EQ(Judge(*program, {}, {.tags = fast}).fits, Truth::kNo);
  EXPECT_EQ(Judge(*program, {}, {.tags = other}).fits, Truth::kYes);
  EXPECT_EQ(program->HighestWeight({}), 100);
  EXPECT_EQ(program->HighestWeight({"slow"}), 10);
}

TEST(Program, RunningOutOfWorkGivesUnknown) {
  const auto program = Compile(SpecOfTerms("{feature: a, matchName: {op: InRegexp, value: [z]}}"));
  const FeatureSet node = NodeFeatures(Yaml("flags: {a: {elements: {x: {}, y: {}, z: {}}}}"));
  WorkMeter meter(20);
  EXPECT_EQ(program->Evaluate(program->InputsFrom(node), meter).fits, Truth::kUnknown);
  EXPECT_EQ(Judge(*program, node).fits, Truth::kYes);
}

TEST(Explain, NamesTheUnmetExpressionAndTheActualValue) {
  const FeatureSet node = NodeFeatures(Yaml(R"(
flags: {kernel.loadedmodule: {elements: {nvme: {}}}}
attributes: {kernel.version: {elements: {major: "5"}}}
instances: {pci.device: {elements: [{attributes: {vendor: "8086", class: "0200"}}]}}
)"));
  const auto explain = [&](absl::string_view terms) {
    const auto program = Compile(SpecOfTerms(terms));
    Trace trace;
    const Verdict verdict = Judge(*program, node, {.trace = &trace});
    return absl::StrCat(DescribeUnmet(verdict.unmet), " / ",
                        ListMismatches(*program, trace).at(0).actual);
  };
  EXPECT_EQ(explain("{feature: kernel.loadedmodule, matchExpressions: "
                    "{nvme: {op: Exists}, vfio_pci: {op: Exists}}}"),
            "kernel.loadedmodule vfio_pci / absent");
  EXPECT_EQ(explain("{feature: kernel.version, matchExpressions: {major: {op: Ge, value: 6}}}"),
            "kernel.version major>=6 / 5");
  EXPECT_EQ(explain("{feature: pci.device, matchExpressions: "
                    "{class: {op: In, value: 0200}, vendor: {op: In, value: [15b3, 14e4]}}}"),
            "pci.device class=0200 and vendor in (15b3, 14e4) / 8086");
  EXPECT_EQ(explain("{feature: usb.device}"), "usb.device / no such feature");
}

}  // namespace
}  // namespace nodefit::matcher
