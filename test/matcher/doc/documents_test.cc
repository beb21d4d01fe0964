#include "matcher/doc/documents.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "matcher/doc/json_cursor.h"
#include "matcher/doc/json_scan.h"
#include "matcher/doc/text.h"
#include "test/support/fixtures.h"
#include "test/support/random_json.h"

namespace nodefit::doc {
namespace {

using test::ErrorOf;
using test::Must;
using testing::HasSubstr;

std::string AsJson(const std::string& bytes) {
  const absl::StatusOr<Value> value = ParseDocument(bytes, "f");
  return value.ok() ? ToJson(*value) : ErrorOf(value);
}

std::string Utf16(absl::string_view ascii, bool little_endian) {
  std::string bytes;
  for (const char letter : ascii) {
    bytes += little_endian ? std::string{letter, '\0'} : std::string{'\0', letter};
  }
  return bytes;
}

TEST(Documents, ReadTheSameHoweverTheyAreSaved) {
  const std::string yaml = "a: x\nb: [1]\n";
  for (const std::string& saved : {
           yaml,
           "\xEF\xBB\xBF" + yaml,
           "\xFF\xFE" + Utf16(yaml, true),
           "\xFE\xFF" + Utf16(yaml, false),
           Utf16(yaml, true),
           std::string("a: x\r\nb: [1]"),
           std::string("a: x\rb: [1]\r"),
           "# note\n---\n---\n" + yaml + "---\n# nothing\n",
           yaml + "...\n",
           std::string("a: x\n<<: [{b: [1], a: weaker}, {b: weakest}]\n"),
           std::string("{a: x, b: [1]}"),
           std::string("\xEF\xBB\xBF{\r\n\t\"a\": \"\\u0078\",\r\n\t\"b\": [1]\r\n}"),
       }) {
    EXPECT_EQ(AsJson(saved), R"({"a":"x","b":[1]})") << Printable(saved);
  }
}

TEST(Documents, ScalarsKeepTheirTextAndConvertAsKubernetesDoes) {
  const Value value = test::Yaml("[0644, yes, 5.10, '1', 1.2.3, +7, ~]");
  EXPECT_THAT(value.Texts(), testing::ElementsAre("0644", "yes", "5.10", "1", "1.2.3", "+7", ""));
  EXPECT_EQ(ToJson(value), R"([420,true,5.10,"1","1.2.3",7,null])");
}

TEST(Documents, ErrorsNameThePlaceAndCause) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 10; ++level) {
    absl::StrAppend(&bomb, "a", level, ": &a", level, " [");
    for (int i = 0; i < 10; ++i) absl::StrAppend(&bomb, "*a", level - 1, ",");
    bomb += "]\n";
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "f: the file is empty"},
      {"a: 1\n---\nb: 2\n", "f:3:1: a second document"},
      {"{\n \"a\": [1 \"b\"}", "f:2:10: invalid JSON"},
      {"a: \"open\n", "a quote is never closed"},
      {"a: &a [*a]", "f:1:8: invalid YAML: this alias refers to itself"},
      {"a: 1\nb: caf\xE9\n", "line 2 holds the byte \\xe9"},
      {"a:\n  b: 1\n\tc: 2\n", "line 3 is indented with a tab"},
      {",", "unexpected character"},
      {bomb, "aliases expand past the limit of 32 MiB"},
      {std::string(100'000, '['), "limit of 200 levels"},
      {"a: " + std::string(100'000, '['), "limit of 200 levels"},
  };
  for (const auto& [bytes, error] : cases) EXPECT_THAT(AsJson(bytes), HasSubstr(error));
}

TEST(Documents, ListsAreFlattenedAndJsonHasPlaces) {
  const std::vector<Value> objects = Must(
      ParseObjects("{\"kind\":\"NodeList\",\"items\":[{},\n  {}]}\n{\"kind\":\"Pod\"}\n", "f"));
  ASSERT_EQ(objects.size(), 3);
  EXPECT_EQ(objects[1]["kind"].text(), "Node");
  EXPECT_EQ(Locate("f", objects[1].place()), "f:2:3");
  EXPECT_EQ(Locate("f", objects[2]["kind"].place()), "f:3:9");
}

TEST(Json, UsersTextStaysText) {
  EXPECT_EQ(ToJson(Value::String("a\"\\\n\xC3\xA9\xFF")), "\"a\\\"\\\\\\u000a\xC3\xA9\\ufffd\"");
  EXPECT_EQ(Printable("a\x1b[2J\n\xC3\xA9"), "a\\x1b[2J\\x0a\xC3\xA9");
  EXPECT_EQ(ToJson(Must(ParseJson(R"({"a":{"x":[{}],"b":1},"x":2})", {.omit = {"x"}}))),
            R"({"a":{"b":1}})");
}

TEST(Json, TheScannerAgreesWithTheParserHoweverTheTextArrives) {
  test::RandomJson random(1);
  for (int round = 0; round < 3000; ++round) {
    const std::string text =
        random.Object({{random.Text(), random.Any(4)}}) + "]} \"" + random.Any(1);
    size_t end = 0;
    ASSERT_EQ(ErrorOf(SkipJsonAt(text, end)), "OK") << text;
    BracketScanner scanner;
    size_t found = BracketScanner::kUnfinished;
    for (size_t arrived = 1; found == BracketScanner::kUnfinished && arrived < text.size() + 200;) {
      found = scanner.Scan(absl::string_view(text).substr(0, arrived += random.Below(200)));
    }
    ASSERT_EQ(found, end) << text;
  }
}

TEST(Text, WildcardsMatchAnyText) {
  EXPECT_TRUE(MatchesWildcard("a/*:*", "a/b/c:1"));
  EXPECT_TRUE(MatchesWildcard("*", ""));
  EXPECT_FALSE(MatchesWildcard("ab*ba", "aba"));
  EXPECT_FALSE(MatchesWildcard("a.c", "abc"));
}

}  // namespace
}  // namespace nodefit::doc
