#include "matcher/doc/json_cursor.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/doc/json_skip.h"
#include "test/support/fixtures.h"
#include "test/support/random_json.h"

namespace nodefit::doc {
namespace {

TEST(CompactJsonLength, GivesOnlyLengthsThatTheParserGivesToo) {
  constexpr absl::string_view kDamage = "\"\\,:[]{}\n -.0eu\x01\xff";
  test::RandomJson random(11);
  std::array<int, 2> damaged = {};
  int intact_taken = 0;
  for (int round = 0; round < 20'000; ++round) {
    random.set_compact(round % 8 != 0);
    std::string text = random.Object({{"a", random.Any(3)}, {"b", random.Any(1)}});
    const bool damage = round % 3 != 0;
    if (damage) text[random.Below(text.size())] = kDamage[random.Below(kDamage.size())];
    if (round % 30 == 1) text.resize(random.Below(text.size()));
    const std::optional<size_t> length = CompactJsonLength(text);
    if (damage) ++damaged[length ? 1 : 0];
    if (!length) continue;
    intact_taken += damage ? 0 : 1;
    size_t offset = 0;
    ASSERT_EQ(test::ErrorOf(SkipJsonAt(text, offset)), "OK") << text;
    ASSERT_EQ(offset, *length) << text;
  }
  EXPECT_GT(std::min({damaged[0], damaged[1], intact_taken}), 1000);
}

TEST(JsonCursor, SkipsTheValidJsonThatIsNotCompact) {
  for (const std::string& text :
       {std::string("[1, 2]"), std::string("1e3"), std::string(R"("\ud83d\ude00")"),
        std::string(30, '7'), std::string(65, '[') + std::string(65, ']')}) {
    EXPECT_EQ(CompactJsonLength(text), std::nullopt) << text;
    JsonCursor cursor(text);
    EXPECT_EQ(test::ErrorOf(cursor.Skip()), "OK") << text;
    EXPECT_EQ(cursor.offset(), text.size()) << text;
  }
}

std::string Selected(absl::string_view json, const Selection& wanted) {
  const absl::StatusOr<Value> value =
      JsonCursor(json).ReadSelected(wanted, JsonCursor::Rest::kChecked);
  return value.ok() ? ToJson(*value) : test::ErrorOf(value);
}

TEST(Selection, KeepsThePathsThroughListsAndAlternatives) {
  EXPECT_EQ(Selected(R"({"a":[{"x":1,"y":2},{"y":3}],"b":{"x":{"z":4}},"c":5})", {"a|b[].x"}),
            R"({"a":[{"x":1},{}],"b":{"x":{"z":4}}})");
  EXPECT_EQ(Selected(R"({"a":{"x":1,"y":2}})", {"a.x", "a"}), R"({"a":{"x":1,"y":2}})");
  EXPECT_THAT(Selected(R"({"unwanted":[tru]})", {"a"}), testing::StartsWith("1:"));
}

TEST(Selection, KeepsAValueOnlyIfItsWordMayOccur) {
  Selection wanted;
  wanted.Add("a", {"word"});
  EXPECT_EQ(Selected(R"({"a":["other"]})", wanted), R"({"a":null})");
  EXPECT_EQ(Selected(R"({"a":["a word"]})", wanted), R"({"a":["a word"]})");
  EXPECT_EQ(Selected(R"({"a":["w\u006frd"]})", wanted), R"({"a":["word"]})");
  wanted.Add("a.b");
  EXPECT_EQ(Selected(R"({"a":{"b":1}})", wanted), R"({"a":{"b":1}})");
}

}  // namespace
}  // namespace nodefit::doc
