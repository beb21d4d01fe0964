#include "extender/cli/doctor/compare.h"
#include "extender/cli/doctor/scrape.h"
#include "gmock/gmock.h"
#include "test/support/fixtures.h"

namespace nodefit::doctor {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::vector<std::string> DroppedPaths(const char* sent, const char* stored) {
  const doc::Value object = test::Yaml(sent);
  std::vector<std::string> paths;
  for (const Field& field : FindOmissions(object, test::Yaml(stored)).dropped) {
    paths.push_back(field.path);
  }
  return paths;
}

TEST(Omissions, ItemsThatAdmissionAddsShiftNothing) {
  EXPECT_THAT(DroppedPaths("{l: [{name: a, x: 1}, {key: k}], s: [b]}",
                           "{l: [{name: proxy}, {key: k}, {name: a, x: 2}], s: [a, b]}"),
              IsEmpty());
  EXPECT_THAT(DroppedPaths("{l: [{name: a, x: 1}]}", "{l: [{name: proxy, x: 1}, {name: a}]}"),
              ElementsAre("l[0].x"));
}

TEST(Omissions, NamesTheOutermostField) {
  EXPECT_THAT(DroppedPaths("{a: {b: {c: 1, d: 2}}, m: {x.y/z: v}, s: [a, b], z: {n: 0, t: ''}}",
                           "{a: {}, m: {}, s: [b]}"),
              ElementsAre("a.b", R"(m["x.y/z"])", "s[0]"));
}

TEST(Samples, ReadsEscapesAndPassesOverOtherLines) {
  const std::vector<Sample> samples = test::Must(
      ParseSamples("# HELP a_x\na_x{k=\"}\\\"\\n\",le=\"+Inf\",} 2e3 170\r\nb{{\na_y 1", "a_"));
  ASSERT_EQ(samples.size(), 2);
  EXPECT_EQ(samples[0].Label("k"), "}\"\n");
  EXPECT_EQ(samples[0].value, 2000);
  EXPECT_EQ(samples[1].name, "a_y");
}

TEST(Samples, ACutLineIsAnError) {
  for (const char* line : {"a", "a{", "a{k", "a{k=\"v", "a{k=\"\\", "a{k=\"v\"", "a{} x"}) {
    EXPECT_THAT(test::ErrorOf(ParseSamples(line, "a")), HasSubstr("line 1")) << line;
  }
}

}  // namespace
}  // namespace nodefit::doctor
