#include "matcher/needs/requirement.h"

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/base/text.h"
#include "matcher/needs/checks.h"
#include "matcher/needs/image_pattern.h"
#include "matcher/needs/requirement_set.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

constexpr const char* kAvxSets =
    R"("compatibilities":[{"rules":[{"matchFeatures":[)"
    R"({"feature":"cpu.cpuid","matchExpressions":{"AVX":{"op":"Exists"}}}]}]}])";

// `members` is the inside of the spec's JSON.
std::string FirstErrorInSpec(absl::string_view members) {
  const absl::StatusOr<doc::Value> spec = ParseRequirementSpec(absl::StrCat("{", members, "}"));
  if (!spec.ok()) return test::ErrorOf(spec);
  const RequirementReading reading = ReadRequirement({"ns", "name"}, *spec);
  EXPECT_EQ(reading.requirement == nullptr, reading.FirstError() != nullptr);
  return reading.FirstError() != nullptr ? DescribeByPath(*reading.FirstError(), *spec) : "OK";
}

std::string Repeated(absl::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) absl::StrAppend(&all, text);
  return all;
}

TEST(Requirement, AnErrorNamesItsPath) {
  const std::string any = R"("images":["*"],)";
  const std::string rule = any + R"("compatibilities":[{"rules":[{},)";
  for (const auto& [members, error] : std::vector<std::pair<std::string, std::string>>{
           {any + kAvxSets, "OK"},
           {any + R"("infer":false)", "OK"},
           {any + R"("infer":true)", "spec: this has no effect"},
           {any + R"("compatibilities":[])", "spec.compatibilities: this has no effect"},
           {any + R"("infer":"false")", "spec.infer: infer must be true or false"},
           {any + R"("image":[])", "spec.image: unknown key"},
           {any + R"("platforms":["linux/amd64","linux"])", "spec.platforms[1]: \"linux\" is no"},
           {kAvxSets, "spec: images needs a pattern"},
           {R"("images":"*")", "spec.images: images must be a list"},
           {R"("images":["*",null])", "spec.images[1]: this must be text"},
           {R"("images":["a.test/b, a.test/c"])", "spec.images[0]: \"a.test/b, a.test/c\" can"},
           {R"("images":["docker.io/mongo"])", "spec.images[0]: this can match no image; write"},
           {R"("images":[)" + Repeated(R"("*",)", 256) + R"("*"])", "spec.images: more than"},
           {R"("images":[")" + Repeated("*", 513) + R"("])", "spec.images[0]: this pattern is"},
           {rule + R"({"matchFeatures":[{"feature":"a.b","matchName":{"op":"In"}}]}]}])",
            "spec.compatibilities[0].rules[1].matchFeatures[0].matchName: In takes one value"},
           {rule + R"({"name":")" + std::string(1 << 20, 'a') + R"("}]}])",
            "spec: the spec is larger than the limit of 1 MiB"},
           {rule + Repeated("{},", 200'000) + "{}]}]", "spec: more than the limit of 200000"}}) {
    EXPECT_THAT(FirstErrorInSpec(members), testing::StartsWith(error)) << members.substr(0, 200);
  }
}

TEST(Requirement, ItsDigestIsThatOfTheSameSpecUnlessItNamesPlatforms) {
  const auto digest = [](absl::string_view ns, absl::string_view platforms) {
    const doc::Value spec = test::Yaml(
        absl::StrCat(R"({"images":["*"],"platforms":[)", platforms, "],", kAvxSets, "}"));
    return ReadRequirement({std::string(ns), "a"}, spec).requirement->NeedFor("i", {}).Digest();
  };
  const auto same_spec = std::make_shared<const ImageNeeds>(
      ImageNeeds{.spec = test::Compile(absl::StrCat(R"({"version":"v1alpha1",)", kAvxSets, "}"))});
  EXPECT_EQ(digest("a", ""), Sha256(SpecCheck(same_spec, {}, false)->Key()));
  EXPECT_EQ(digest("a", ""), digest("", ""));
  EXPECT_EQ(digest("a", "linux/arm64, linux/x86_64"), digest("b", "linux/amd64, linux/arm64"));
  EXPECT_NE(digest("a", "linux/arm64"), digest("a", "linux/amd64"));
  EXPECT_NE(digest("a", "linux/arm64"), digest("a", ""));
  EXPECT_EQ(digest("a", "windows/amd64:10.0.20348"), digest("a", "windows/amd64"));
}

TEST(ImagePattern, OneWithADigestMatchesWhateverTheTag) {
  const std::string digest = "@sha256:" + std::string(64, 'a');
  EXPECT_THAT(SpellingsOf(test::Must(Reference::Parse("r.test/app:1" + digest))),
              testing::Contains("r.test/app" + digest));
}

TEST(RequirementSet, FindsWhatComparingWithEveryPatternFinds) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): a failure should repeat.
  const auto pick = [&random](const std::vector<std::string>& choices) {
    return choices[random() % choices.size()];
  };
  const std::string digest = "@sha256:" + std::string(64, 'a');
  RequirementSet set;
  std::vector<RequirementPtr> all;
  for (const char* ns : {"", "a", "b"}) {
    for (int i = 10; i < 60; ++i) {
      Requirement each{.name = {ns, absl::StrCat(i)}};
      for (int count = 0; count < 2; ++count) {
        each.images.push_back(pick({"r.test/", "r.*/", "*", "q.test/"}) + pick({"x", "xy", "x*"}) +
                              pick({"", ":1", ":*", ":1*", digest, "@*"}));
      }
      set.Put(all.emplace_back(std::make_shared<const Requirement>(each)));
    }
  }
  size_t found = 0;
  for (int i = 0; i < 300; ++i) {
    const std::string ns = pick({"a", "b", "c"});
    const Reference image = test::Must(Reference::Parse(
        pick({"r.test/", "q.test/"}) + pick({"x", "xy", "z"}) + pick({"", ":1", ":12", digest})));
    std::vector<RequirementPtr> expected;
    for (const RequirementPtr& each : all) {
      bool matches = false;
      for (const std::string& pattern : each->images) {
        for (const std::string& name : SpellingsOf(image))
          matches |= MatchesWildcard(pattern, name);
      }
      if (matches && (each->name.ns.empty() || each->name.ns == ns)) expected.push_back(each);
    }
    EXPECT_EQ(set.Find(ns, image), expected) << ns << " " << image.ToString();
    found += expected.size();
  }
  EXPECT_GT(found, 1000);
}

}  // namespace
}  // namespace nodefit::matcher
