// From findings to specs and names.

#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "extender/cli/draft/output.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "matcher/base/digest.h"
#include "matcher/lint/lint.h"
#include "test/support/fixtures.h"

namespace nodefit::draft {
namespace {

using matcher::CpuLevel;

const matcher::Platform kDraftedPlatform = {"linux", "amd64"};

Findings Asking(Strength strength, const Demands& demands) {
  return {{{strength, demands, "/app", "it says so"}}};
}

// Whether a node with these features fits the draft of `findings`, with hints trusted.
bool FitsDraft(const Findings& findings, const std::string& features) {
  ImageDraft image;
  image.AddPod(kDraftedPlatform, {&findings}, /*trust_hints=*/true);
  const std::string spec = SpecText(image);
  EXPECT_THAT(matcher::LintSpec(spec), testing::IsEmpty()) << spec;
  // NFD's form of features cannot hold k8s.label, so another feature stands in for it.
  const auto program = test::Compile(absl::StrReplaceAll(spec, {{"k8s.label", "local.label"}}));
  const matcher::FeatureSet node = test::NodeFeatures(test::Yaml(features));
  matcher::WorkMeter meter(matcher::kMaxStepsPerNode);
  return program->Evaluate(program->InputsFrom(node), meter).fits == matcher::Truth::kYes;
}

std::string WithAttributes(const std::string& feature, const std::string& elements) {
  return absl::StrCat("attributes: {", feature, ": {elements: {", elements, "}}}");
}

TEST(Draft, LargePagesAreRefusedOnlyWhereTheKernelShowsThem) {
  const auto fits = [](uint32_t size, const std::string& option) {
    return FitsDraft(Asking(Strength::kHard, {.max_page_size = size}),
                     WithAttributes("kernel.config", option + ": y"));
  };
  EXPECT_TRUE(fits(4096, "ARM64_4K_PAGES"));
  EXPECT_FALSE(fits(4096, "ARM64_16K_PAGES"));
  EXPECT_TRUE(fits(16384, "ARM64_16K_PAGES"));
  EXPECT_FALSE(fits(16384, "ARM64_64K_PAGES"));
  EXPECT_TRUE(FitsDraft(Asking(Strength::kHard, {.max_page_size = 4096}),
                        WithAttributes("kernel.version", "major: 6")));
}

TEST(Draft, AGpuFitsIfAnyOfTheCodeRunsOnIt) {
  const auto fitting = [](const Demands& demands) {
    std::vector<int> capabilities;
    for (const int each : {75, 80, 86, 89, 90, 100, 103, 120, 121}) {
      const std::string labels = absl::StrCat("nvidia.com/gpu.compute.major: ", each / 10,
                                              ", nvidia.com/gpu.compute.minor: ", each % 10);
      if (FitsDraft(Asking(Strength::kHint, demands), WithAttributes("local.label", labels))) {
        capabilities.push_back(each);
      }
    }
    return capabilities;
  };
  using testing::ElementsAre;
  EXPECT_THAT(fitting({.sass = {{86}, {100, 'f'}, {120, 'a'}}}),
              ElementsAre(86, 89, 100, 103, 120));
  EXPECT_THAT(fitting({.sass = {{75}}, .ptx = {{103}}}), ElementsAre(75, 103, 120, 121));
  EXPECT_THAT(fitting({.ptx = {{90, 'a'}}}), ElementsAre(90));
  EXPECT_TRUE(
      FitsDraft(Asking(Strength::kHint, {.sass = {{86}}}), WithAttributes("local.label", "a: b")));
}

TEST(Draft, APreferenceIsNeverRequired) {
  EXPECT_TRUE(FitsDraft(Asking(Strength::kPreference, {.huge_pages = true, .rdma = true}), "{}"));
}

TEST(Draft, RdmasModuleIsSoughtInEitherListOfModules) {
  for (const char* feature : {"kernel.loadedmodule", "kernel.enabledmodule"}) {
    const Findings findings = Asking(Strength::kHard, {.rdma = true});
    EXPECT_TRUE(
        FitsDraft(findings, absl::StrCat("flags: {", feature, ": {elements: {ib_uverbs: {}}}}")));
    EXPECT_FALSE(
        FitsDraft(findings, absl::StrCat("flags: {", feature, ": {elements: {ice: {}}}}")));
  }
}

TEST(Draft, APodNeedsWhatAnyContainerNeedsAndTheDraftWhatEveryPodDoes) {
  const Findings nothing;
  const Findings v2 = Asking(Strength::kHard, {.level = CpuLevel::kV2, .sass = {{80}}});
  const Findings v4 = Asking(Strength::kHard, {.level = CpuLevel::kV4});
  const Findings hint = Asking(Strength::kHint, {.level = CpuLevel::kV3});
  ImageDraft image;
  image.AddPod(kDraftedPlatform, {&nothing, &v4}, false);
  const PlatformDraft* draft = &image.platforms.at(kDraftedPlatform);
  EXPECT_EQ(draft->required, Demands{.level = CpuLevel::kV4});
  image.AddPod(kDraftedPlatform, {&v2, &hint}, false);
  EXPECT_EQ(draft->required, Demands{.level = CpuLevel::kV2});
  EXPECT_EQ(draft->preferred, Demands{.level = CpuLevel::kV3});
  image.AddPod(kDraftedPlatform, {&nothing}, false);
  EXPECT_TRUE(image.NeedsNothing());
}

TEST(Draft, NamesAreValidAndDifferForEachImageAndArchitecture) {
  std::set<std::string> names;
  for (const std::string& text :
       {std::string("a_b:1"), std::string("a-b:1"), std::string("other.test/a-b:1"),
        std::string("a:_V.1-"), "a@" + matcher::DigestOf(""), "a/" + std::string(200, 'b')}) {
    for (const char* architecture : {"", "amd64", "arm64"}) {
      const std::string name =
          NameOfRequirement(test::Must(matcher::Reference::Parse(text)), architecture);
      EXPECT_THAT(name, testing::MatchesRegex("[a-z0-9][-a-z0-9]{0,61}[a-z0-9]"));
      EXPECT_TRUE(names.insert(name).second) << name;
    }
  }
  // Objects in clusters have such names, so a change would leave them behind. The digits are the
  // start of `printf docker.io/library/mongo:8.0 | sha256sum`.
  EXPECT_EQ(NameOfRequirement(test::Must(matcher::Reference::Parse("mongo:8.0")), "amd64"),
            "mongo-8-0-amd64-f2b70e7b3e");
}

}  // namespace
}  // namespace nodefit::draft
