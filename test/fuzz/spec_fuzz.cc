// Specs and ImageRequirements: parsing, linting, evaluation and explanation.
// An input that starts with "=" is a varsTemplate.

#include "absl/strings/str_cat.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/eval/explain.h"
#include "matcher/features/feature_json.h"
#include "matcher/lint/lint.h"
#include "matcher/spec/parse.h"
#include "test/fuzz/fuzz.h"

namespace nodefit::fuzz {
namespace {

constexpr const char* kNode = R"(
flags: {cpu.cpuid: {elements: {AVX2: {}}}, kernel.loadedmodule: {elements: {vfio_pci: {}}}}
attributes: {kernel.version: {elements: {full: 6.8.0-aws, major: "6"}}}
instances: {pci.device: {elements: [{attributes: {vendor: 15b3, class: "0200"}}, {}]}}
)";

void TrySpec(const std::string& text) {
  static const matcher::FeatureSet node =
      *matcher::ParseFeatures(*doc::ParseDocument(kNode, "node"), {});
  absl::StatusOr<matcher::Spec> spec = matcher::ParseSpec(text, "input");
  if (!spec.ok()) return;
  const matcher::Program program(*std::move(spec));
  matcher::WorkMeter meter(200'000);
  matcher::Trace trace;
  const matcher::Verdict verdict =
      program.Evaluate(program.InputsFrom(node), meter, {.trace = &trace});
  if (verdict.fits != matcher::Truth::kNo) return;
  Expect(!matcher::DescribeUnmet(verdict.unmet).empty(), "a reason for a mismatch");
  Expect(!matcher::ListMismatches(program, trace).empty(), "an explanation for a mismatch");
}

}  // namespace

void Try(absl::string_view input) {
  if (input.empty() || input[0] != '=') {
    matcher::LintSpec(std::string(input));
    return TrySpec(std::string(input));
  }
  TrySpec(absl::StrCat(
      R"({"version":"v1alpha1","compatibilities":[{"rules":[{"matchFeatures":[)"
      R"({"feature":"pci.device","matchExpressions":{}},{"feature":"cpu.cpuid","matchName":{}},)"
      R"({"feature":"kernel.version","matchName":{}}],"varsTemplate":)",
      doc::ToJson(doc::Value::String(input.substr(1))), "}]}]}"));
}

}  // namespace nodefit::fuzz
