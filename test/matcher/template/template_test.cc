#include "matcher/template/template.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "matcher/eval/explain.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

using testing::HasSubstr;
using tmpl::Datum;
using TextPairs = std::vector<std::pair<std::string, std::string>>;

// The output, or the error after "parse " or "run ".
std::string Render(absl::string_view source) {
  const Datum data = Datum::Map({
      {"list",
       Datum::List({Datum::Map({{"id", Datum::String("a")}}),
                    Datum::Map({{"id", Datum::String("b")}, {"x/y", Datum::String("1")}})})},
      {"none", Datum::List({})},
  });
  const absl::StatusOr<tmpl::Template> parsed = tmpl::Template::Parse(source);
  if (!parsed.ok()) return "parse " + test::ErrorOf(parsed);
  const absl::StatusOr<std::string> output = parsed->Execute(data, [](size_t) { return true; });
  return output.ok() ? *output : "run " + test::ErrorOf(output);
}

std::string Times(size_t count, const std::string& text) {
  return absl::StrJoin(std::vector<std::string>(count, text), "");
}

// Model-labelled from the documented behaviour of Go's text/template, fmt and Sprig.
TEST(Template, Renders) {
  for (const auto& [source, output] : TextPairs{
           {"a \n{{- 1 -}}\n b {{-3}} {{- /* x }} */ -}} c", "a1b -3c"},
           {"{{ `a\\n` }}{{ \"\\t}}\\\"\" }}{{ 0x10 }}{{ true }}", "a\\n\t}}\"16true"},
           {"{{ .list }} {{ first .none }}", "[map[id:a] map[id:b x/y:1]] <no value>"},
           {"{{ (last .list).id }}{{ index .list 1 \"x/y\" }}[{{ index .list 0 \"z\" }}]", "b1[]"},
           {"{{ $n := 1 }}{{ if true }}{{ $n := 2 }}{{ end }}{{ $n }}", "1"},
           {"{{ $n := 1 }}{{ range .list }}{{ $n = .id }}{{ end }}{{ $n }}", "b"},
           {"{{ range $k, $v := last .list }}{{ $k }}={{ $v }};{{ end }}", "id=b;x/y=1;"},
           {"{{ range $v := .list }}{{ $v.id }}{{ len $.list }}{{ end }}", "a2b2"},
           {"{{ range .none }}x{{ else }}y{{ end }}{{ range 3 }}{{ . }}{{ end }}", "y012"},
           {"{{ if 0 }}a{{ else if \"\" }}b{{ else }}c{{ end }}", "c"},
           {"{{ with .none }}a{{ else with $x := first .list }}{{ .id }}{{ $x.id }}{{ end }}",
            "aa"},
           {"{{ and 0 .missing }}{{ or \"\" 2 .missing }}{{ and 1 3 }}{{ not .none }}", "023true"},
           {"{{ lt 2 10 }} {{ lt \"2\" \"10\" }} {{ le 1 1 }} {{ gt 1 1 }} {{ ge 2 1 }}",
            "true false true false true"},
           {"{{ eq 1 2 1 }} {{ ne 1 1 }} {{ eq (first .none) nil }}", "true false true"},
           {"{{ \" aB \" | trim | upper | replace \"A\" \"xx\" | lower }}", "xxb"},
           {"{{ replace \"\" \"-\" \"aé\" }}", "-a-é-"},
           {"{{ substr 1 9 \"abc\" }} {{ substr -1 2 \"abc\" }}", "bc ab"},
           {"{{ \"\" | default \"d\" }}{{ default 1 2 }}{{ first .none | default 3 }}", "d23"},
           {"{{ printf \"%03d|%-3s|%3v|%.1s|%q|%x|%X|%t|%+d|%%\" -5 \"a\" 1 \"éa\" \"a\\n\" 255 "
            "\"z\" true 1 }}",
            "-05|a  |  1|é|\"a\\n\"|ff|7A|true|+1|%"},
           {"{{ printf \"%d %s\" \"a\" }}{{ printf \"\" 1 }}",
            "%!d(string=a) %!s(MISSING)%!(EXTRA int=1)"},
       }) {
    EXPECT_EQ(Render(source), output) << source;
  }
}

TEST(Template, NamesWhatIsWrongAndStopsAtItsLimits) {
  for (const auto& [source, error] : TextPairs{
           {"a\n{{ toJson . }}", "parse line 2: \"toJson\" is not supported"},
           {"{{ define \"x\" }}{{ end }}", "\"define\" is not supported"},
           {"{{ range .list }}{{ break }}{{ end }}", "\"break\" is not supported"},
           {"{{ uper \"a\" }}", "did you mean \"upper\"?"},
           {"{{ 1.5 }}", "the number \"1.5\" is not supported"},
           {"{{ 'a' }}", "character constants"},
           {"{{ .a-b }}", "use index"},
           {"{{ .a ", "{{ is not closed"},
           {"{{ \"a\\", "the string is not closed"},
           {"{{/* a", "the comment is not closed"},
           {"{{ }}", "expected a value"},
           {"{{ (1 }}", "expected )"},
           {"{{ 1 2 }}", "expected }}"},
           {"{{ 1 | 2 }}", "a function after |"},
           {"{{ not len .list }}", "in parentheses"},
           {"{{ len }}", "len takes 1 arguments, not 0"},
           {"{{ if 1 }}", "if has no end"},
           {"{{ end }}", "end has no if"},
           {"{{ if $x := 1 }}{{ end }}{{ $x }}", "$x is not defined"},
           {"\n{{ .missing }}", "run line 2: the map has no key \"missing\""},
           {"{{ index .list -1 }}", "index: -1 is out of range"},
           {"{{ eq 1 \"1\" }}", "cannot compare int with string"},
           {"{{ upper 1 }}", "expected string, got int"},
           {"{{ substr 5 9 \"abc\" }}", "out of range"},
           {"{{ range \"a\" }}{{ end }}", "cannot range over string"},
           {"{{ printf \"%f\" 1 }}", "%f is not supported"},
           {Times(70000, "a"), "limit of 64 KiB"},
           {"{{" + Times(20000, "(") + "}}", "nested deeper"},
           {Times(5000, "{{if 1}}"), "nested deeper"},
           {"{{ 1" + Times(5000, "|not") + "}}", "nested deeper"},
           {"{{ range 9000000000000000000 }}{{ end }}", "more steps than the limit"},
           {"{{ range 9999 }}" + Times(99, "a") + "{{ end }}", "limit of 256 KiB"},
           {"{{ $s := \"aa\" }}{{ range 99 }}{{ $s = replace \"a\" $s $s }}{{ end }}", "256 KiB"},
           {"{{ printf \"%99999999999999999999d\" 1 }}", "256 KiB"},
       }) {
    EXPECT_THAT(Render(source), HasSubstr(error)) << source.substr(0, 80);
  }
}

// In the form of templates.jsonl.
std::string VarsAsJson(const Program& program, const FeatureSet& node) {
  WorkMeter meter(kMaxStepsPerNode);
  Trace trace;
  const Verdict verdict = program.Evaluate(program.InputsFrom(node), meter, {.trace = &trace});
  EXPECT_EQ(program.Evaluate(program.InputsFrom(node), meter).fits, verdict.fits);
  if (verdict.fits != Truth::kYes) {
    return trace.sets[0].rules[0].template_error.empty() ? "null" : "\"error\"";
  }
  const Feature::Elements vars = trace.back_references.back()->attributes();
  doc::Value map = doc::Value::Map();
  for (size_t i = 0; i < vars.size(); ++i) map.SetText(vars.name(i), vars.value(i));
  return doc::ToJson(map);
}

TEST(VarsTemplate, AgreesWithNfdOnEveryCase) {
  const std::vector<doc::Value> nodes = test::Cases("rules-nodes.json");
  const std::vector<doc::Value> cases = test::Cases("templates.jsonl");
  ASSERT_EQ(cases.size(), 17);
  for (const doc::Value& each : cases) {
    const auto program = test::Compile(doc::ToJson(each["spec"]));
    for (size_t i = 0; i < nodes.size(); ++i) {
      EXPECT_EQ(VarsAsJson(*program, test::NodeFeatures(nodes[i])),
                doc::ToJson(each["vars"].items().at(i)))
          << each["id"].text() << " on node " << i;
    }
  }
}

std::shared_ptr<const Program> ProgramOfSets(absl::string_view sets) {
  return test::Compile(absl::StrCat("{version: v1alpha1, compatibilities: [", sets, "]}"));
}

TEST(VarsTemplate, RunsForEachMatchingEntryThenForTheTermsAndYieldsToVars) {
  const auto program = ProgramOfSets(R"({rules: [{
      varsTemplate: "{{ range .a.b }}{{ .Name }}={{ .Value }}\nlast={{ .Name }}\n{{ end }}",
      vars: {x: fixed},
      matchFeatures: [{feature: A.b, matchExpressions: {z: {op: Exists}, x: {op: Exists}}}],
      matchAny: [{matchFeatures: [{feature: a.b, matchName: {op: In, value: [w]}}]},
                 {matchFeatures: [{feature: a.c}]}]}]})");
  EXPECT_EQ(VarsAsJson(*program, test::NodeFeatures(test::Yaml(
                                     "attributes: {a.b: {elements: {w: 1, x: 2, z: 3}}}"))),
            R"({"last":"z","w":"1","x":"fixed","z":"3"})");
}

TEST(VarsTemplate, AFailureIsExplainedAndWorkIsMetered) {
  const auto program = ProgramOfSets(R"({rules: [{name: r, matchFeatures: [{feature: a.b}],
      varsTemplate: "{{ range 1000 }}{{ end }}{{ .a.c }}"}]})");
  const Feature feature({.name = "a.b"});
  WorkMeter meter(kMaxStepsPerNode);
  Trace trace;
  const Verdict verdict = program->Evaluate({&feature}, meter, {.trace = &trace});
  EXPECT_EQ(verdict.fits, Truth::kNo);
  EXPECT_EQ(DescribeUnmet(verdict.unmet), "a match for rule \"r\"");
  EXPECT_THAT(ListMismatches(*program, trace).at(0).actual, HasSubstr("no key \"c\""));
  WorkMeter small(500);
  EXPECT_EQ(program->Evaluate({&feature}, small).fits, Truth::kUnknown);
}

TEST(VarsTemplate, WhatItMightHaveSetIsUnknown) {
  const Feature known({.name = "a.known"});
  const auto fits = [&](absl::string_view terms, absl::string_view name, const Feature* other) {
    const auto program = ProgramOfSets(
        absl::StrCat("{rules: [{varsTemplate: made=1, vars: {own: 1}, ", terms,
                     "}, {matchFeatures: [{feature: z.absent}]}]}, {rules: [{vars: {later: 1}}, ",
                     "{matchFeatures: [{feature: rule.matched, matchExpressions: {", name,
                     ": {op: Exists}}}]}]}"));
    WorkMeter meter(kMaxStepsPerNode);
    return program->Evaluate({&known, other, nullptr}, meter).fits;
  };
  const char* both = "matchFeatures: [{feature: a.known}, {feature: a.other}]";
  const char* either =
      "matchAny: [{matchFeatures: [{feature: a.known}]}, {matchFeatures: [{feature: a.other}]}]";
  EXPECT_EQ(fits(both, "made", &known), Truth::kYes);
  EXPECT_EQ(fits(both, "made", nullptr), Truth::kNo);
  EXPECT_EQ(fits(both, "made", Feature::Unknown()), Truth::kUnknown);
  EXPECT_EQ(fits(both, "own", Feature::Unknown()), Truth::kUnknown);
  EXPECT_EQ(fits(both, "later", Feature::Unknown()), Truth::kYes);
  EXPECT_EQ(fits(either, "made", nullptr), Truth::kYes);
  EXPECT_EQ(fits(either, "made", Feature::Unknown()), Truth::kUnknown);
  EXPECT_EQ(fits(either, "own", Feature::Unknown()), Truth::kYes);
}

}  // namespace
}  // namespace nodefit::matcher
